"""Whether names can be resolved, and by how many resolvers."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from policies.health.findings import Checkup, Finding, ok, problem, warning
from policies.holds import Hold, Reason
from policies.value import Value

SLOW_SECONDS = 1


class Answer(Value):
    resolver: str
    host: str
    seconds: float = 0
    known: bool = True
    failure: str = ""
    """Why there was no usable answer. That a name does not exist is a usable one."""
    declined: bool = False
    """There is no route to the resolver, or it is not meant for this name."""


def judge(resolvers: Sequence[str], answers: Sequence[Answer], now: datetime) -> Checkup:
    """`answers` has one for each resolver and each host that needs one."""
    if not answers:
        return Checkup(now, (ok("dns", "This project reaches no host through DNS."),))
    by_resolver = {each: [a for a in answers if a.resolver == each] for each in resolvers}
    dead = [each for each, own in by_resolver.items() if all(a.failure for a in own)]
    if len(dead) < len(by_resolver):  # One that declines at once costs a lookup no time.
        dead = [each for each in dead if not all(a.declined for a in by_resolver[each])]
    findings = tuple(_resolver(each, own, each in dead) for each, own in by_resolver.items())
    subject = " ".join(dead) if len(dead) < len(by_resolver) else ""
    findings += tuple(_redundancy(list(by_resolver)))
    return Checkup.of(findings, Hold(Reason.DNS_DOWN, now, subject=subject))


def _resolver(resolver: str, answers: Sequence[Answer], dead: bool) -> Finding:
    name, hosts = f"dns {resolver}", ", ".join(answer.host for answer in answers)
    if dead:
        cause = f"The resolver {resolver} fails for {hosts} ({answers[0].failure})."
        return problem(name, f"{cause} Mend it, or use another (health.resolvers).")
    if lacking := [f"{a.host} ({a.failure or 'no such name'})" for a in answers if not a.known]:
        return warning(name, f"It does not resolve {', '.join(lacking)}. Check that this is meant.")
    slowest = max(answer.seconds for answer in answers)
    detail = f"It resolves {hosts} within {slowest * 1000:.0f} ms."
    return warning(name, f"{detail} That is slow.") if slowest > SLOW_SECONDS else ok(name, detail)


def _redundancy(resolvers: Sequence[str]) -> Iterator[Finding]:
    if len(resolvers) == 1:
        yield warning("dns", f"{resolvers[0]} is the only resolver. Add a second one.")
