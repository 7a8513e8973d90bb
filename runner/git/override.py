"""The note that a person's pre-push hook leaves when they override it."""

from datetime import datetime, timedelta

from policies.holds import Hold, Reason
from policies.landing.showing import OVERRIDE_REF
from runner.git.mirror import Mirror

SHOWN_FOR = timedelta(hours=1)


async def latest(mirror: Mirror) -> Hold | None:
    await mirror.fetch(f"+{OVERRIDE_REF}*:{OVERRIDE_REF}*")
    if (note := await mirror.resolve(OVERRIDE_REF)) is None:
        return None
    author, reason = await mirror.author(note), await mirror.message(note)
    at = datetime.fromisoformat(author["DATE"])
    return Hold(Reason.OVERRIDE, at, at + SHOWN_FOR, note[:10], f"{author['NAME']}: {reason[:500]}")
