"""What must be remembered of the outside, because asking again would give another answer."""

import json
from collections.abc import Iterable
from datetime import datetime, timedelta

from sqlmodel import Session, col, select

from policies.pulls import Base, PullRequest, Review
from policies.writes import Approve
from runner.store.tables import ApprovalRow, SeenRow

WRITER_MEMORY = timedelta(days=90)
HEAD, PUSHES = "head ", "pushes "
"""Keys, each followed by a pull request's id."""


def get(db: Session, key: str) -> str | None:
    row = db.get(SeenRow, key)
    return row.value if row else None


def put(db: Session, key: str, value: str) -> None:
    db.merge(SeenRow(key=key, value=value))


def head_since(db: Session, pull: PullRequest, now: datetime) -> datetime:
    head, _, since = (get(db, HEAD + pull.id) or "").partition(" ")
    if head == pull.head:
        return datetime.fromisoformat(since)
    put(db, HEAD + pull.id, f"{pull.head} {now.isoformat()}")
    return now


def approve(db: Session, given: Approve, base: Base, cut: str | None, now: datetime) -> None:
    if db.get(ApprovalRow, given.source) is None:
        db.add(
            ApprovalRow(
                source=given.source,
                pull=given.pull,
                who=given.who,
                commit=given.commit,
                base=base.name,
                tip=base.tip,
                cut=cut,
                official=False,
                via=given.via,
                urgent=given.urgent,
                denies=given.denies,
                at=max([given.at or now, *_outranking(db, given)]),
            )
        )


def _outranking(db: Session, given: Approve) -> Iterable[datetime]:
    """A denial counts after all that its giver has said, even if the forge's clock is ahead."""
    own = select(ApprovalRow).where(ApprovalRow.pull == given.pull, ApprovalRow.who == given.who)
    for row in db.exec(own):
        if row.via:
            yield row.at + timedelta(microseconds=1)
        elif given.denies:
            yield row.at + timedelta(seconds=1)


def has_news(db: Session, pull: PullRequest) -> bool:
    """Whether a denial was entered after the pull request was read."""
    denials = select(ApprovalRow.source).where(ApprovalRow.pull == pull.id, ApprovalRow.denies)
    return not {review.id for review in pull.reviews}.issuperset(db.exec(denials))


def reviews(db: Session, pull: PullRequest, tip: str, cut: str | None) -> tuple[Review, ...]:
    """All of the pull request's verdicts, from the forge and from elsewhere, oldest first."""
    rows = db.exec(select(ApprovalRow).where(ApprovalRow.pull == pull.id, ApprovalRow.via != ""))
    elsewhere = [
        Review(
            r.source,
            r.who,
            not r.denies,
            r.commit,
            r.base,
            r.at,
            tip=r.tip,
            cut=r.cut,
            via=r.via,
            urgent=r.urgent,
        )
        for r in sorted(rows, key=lambda row: row.at)
    ]
    # Within one second, the forge's word is taken for the later: it may be an objection.
    found = [*elsewhere, *_as_first_seen(db, pull, tip, cut)]
    return tuple(sorted(found, key=lambda review: review.at.replace(microsecond=0)))


def _as_first_seen(db: Session, pull: PullRequest, tip: str, cut: str | None) -> Iterable[Review]:
    """The forge's reviews, each with the standing and commit that it had at first."""
    rows = db.exec(select(ApprovalRow).where(ApprovalRow.pull == pull.id))
    known = {row.source: row for row in rows}
    for review in pull.reviews:
        source = f"review {review.id}"
        row = known.get(source) or ApprovalRow(
            source=source,
            pull=pull.id,
            who=review.who,
            commit=review.commit,
            base=review.base,
            tip=tip,
            cut=cut,
            official=review.official,
            at=review.at,
        )
        db.add(row)
        yield review.but(
            commit=row.commit, base=row.base, tip=row.tip, cut=row.cut, official=row.official
        )


def pushes(db: Session, pull: str) -> dict[str, str]:
    """The pushes that were judged: by id, the author of each that changed the change."""
    return dict(json.loads(get(db, PUSHES + pull) or "{}"))


def put_pushes(db: Session, pull: str, judged: dict[str, str]) -> None:
    put(db, PUSHES + pull, json.dumps(judged))


def writers(db: Session, now: datetime) -> frozenset[str]:
    recent = col(ApprovalRow.at) > now - WRITER_MEMORY
    return frozenset(db.exec(select(ApprovalRow.who).where(ApprovalRow.official, recent)))
