"""Which orders may run side by side."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ops.fleet.folder import Order
from ops.wiring.destinations import destinations


class Admission:
    def __init__(self) -> None:
        self._homes: dict[str, set[str]] = {}
        """Where each secret has been sent. That is not forgotten when its project leaves."""

    def judge(
        self, asked: Sequence[Order], running: Mapping[Path, Order]
    ) -> tuple[dict[Path, Order], dict[Path, str]]:
        """What is to run for each file, and why some may not have what they asked for.

        `running` has the last order that each file was granted. It stands in for a refused one.
        """
        refused = {order.config: why for order in asked for why in self._leaks(order, asked)}
        wanted = dict(running) | {o.config: o for o in asked if o.config not in refused}
        holders = {
            order.project: file
            for file, order in running.items()
            if wanted[file].project == order.project
        }
        granted = {}
        for file, order in wanted.items():
            if (holder := holders.setdefault(order.project, file)) == file:
                granted[file] = order
                continue
            refused[file] = f"{holder.name} has the same repository, which must have one queue."
            if file in running and holders.setdefault(running[file].project, file) == file:
                granted[file] = running[file]
        for order in granted.values():
            for _, value, host in _sent(order):
                self._homes.setdefault(value, set()).add(host)
        return granted, refused

    def _leaks(self, order: Order, asked: Sequence[Order]) -> Iterator[str]:
        """A secret that is not in the project's own file may be meant for another's host."""
        for name, value, host in _sent(order):
            wishes = {there for other in asked for _, same, there in _sent(other) if same == value}
            homes = self._homes.get(value, wishes)
            is_home = host in homes if value in self._homes else len(wishes) == 1
            if name not in order.own and not is_home:
                yield (
                    f"{name} would go to {host}, but it may be meant for "
                    f"{' or '.join(sorted(homes - {host}))}. "
                    f"Put this project's own in {order.config.with_suffix('.env').name}."
                )


def _sent(order: Order) -> Iterator[tuple[str, str, str]]:
    """The name, value and destination of each secret."""
    for name, host in destinations(order.settings, order.environment).items():
        yield name, order.variables[name].strip(), host
