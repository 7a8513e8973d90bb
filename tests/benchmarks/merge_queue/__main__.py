"""The shipped queue policy beside its rivals, in simulation. See docs/queue-policy.md.

Every figure but the time of a decision is the same on any machine.
"""

import argparse
import time
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

from policies.queue.choosing import next_move
from policies.queue.ledger import Entry
from tests.benchmarks.merge_queue.chart import bar_chart
from tests.benchmarks.merge_queue.rivals import Bors, Train
from tests.benchmarks.merge_queue.world import Pull, Workload, World, measure, world_of

STRESSES = {
    "1% bad": Workload(bad=0.01, pulls=4000),
    "20% bad": Workload(bad=0.2),
    "50% bad, one slot": Workload(slots=1, bad=0.5),
    "one slot": Workload(slots=1),
    "two slots": Workload(slots=2),
    "10% flakes": Workload(flake=0.1),
    "1% clash with a recent one": Workload(clash=0.01),
    "5% clash with a recent one": Workload(clash=0.05),
    "every clue false": Workload(clues="false"),
    "1 an hour, two slots": Workload(slots=2, per_hour=1),
    "4 an hour, one slot": Workload(slots=1, per_hour=4),
    "4 an hour, two slots": Workload(slots=2, per_hour=4),
    "11 an hour, four slots": Workload(per_hour=11),
    "4 an hour, two slots, CI red 3 h a day": Workload(2, per_hour=4, outage=timedelta(hours=3)),
    "4 an hour, two slots, CI red 45 min a day": Workload(
        2, per_hour=4, outage=timedelta(minutes=45)
    ),
}


def ours():
    return next_move


def tuned(rival, sizes, load, seeds):
    """The rival's best batch size in hindsight, and its score."""
    scores = {size: measure(partial(rival, size), load, seeds) for size in sizes}
    return min(scores.items(), key=lambda s: s[1].long_wait if load.per_hour else -s[1].per_8h)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def cold_start():
    worlds = [
        World([Pull(Entry(str(n)), bad=n == culprit) for n in range(32)], slots=1).play(next_move)
        for culprit in [None, *range(32)]
    ]
    clean, *runs = [world.ledger.last_number for world in worlds]
    print(f"32 from a cold start: {clean} run; one bad: {sum(runs) / 32:.1f}, at most {max(runs)}")


def decision_time():
    """CPU time, so that a busy machine does not count."""
    times = []

    def timed(*question):
        before = time.process_time()
        move = next_move(*question)
        times.append(time.process_time() - before)
        return move

    for bad, pulls in (0.05, 3000), (0.001, 20_000):  # many small batches, and a few huge ones
        load = Workload(bad=bad, pulls=pulls, clues="true", depth=1000)
        world_of(load, seed=0).play(timed, to_the_end=False)
    mean, worst = 1000 * sum(times) / len(times), 1000 * max(times)
    print(f"A decision over 1,000 queued: {mean:.1f} ms, at worst {worst:.1f} ms (target 50)")


def saturated(seeds):
    """Print the comparison, and return the bars of its chart."""
    panels = {}
    row("Slots", "Policy", "Landed in 8 h", "cardcrew's lead", "Innocent per 1,000")
    for heading, load in {"Four slots": Workload(4), "One slot": Workload(1)}.items():
        scores = {
            "cardcrew with clues": measure(ours, replace(load, clues="true"), seeds),
            "cardcrew": measure(ours, load, seeds),
        }
        rivals = {"Train": (Train, (4, 5, 6, 7, 8) if load.slots > 1 else (8, 12, 14, 16, 24))}
        if load.slots == 1:
            rivals["Train with retries"] = (partial(Train, retry=True), (8, 12, 14, 16, 24))
        else:
            scores["Window"] = measure(partial(Train, 1), load, seeds)
        rivals["bors"] = (Bors, (4, 6, 8, 12))
        for name, (rival, sizes) in rivals.items():
            size, score = tuned(rival, sizes, load, seeds)
            scores[f"{name}, batches of {size}"] = score
        scores = dict(sorted(scores.items(), key=lambda named: -named[1].per_8h))
        for name, score in scores.items():
            lead = scores["cardcrew"].per_8h / score.per_8h
            row(load.slots, name, f"{score.per_8h:.1f}", f"{lead:.2f}", f"{score.innocent:.2f}")
        panels[heading] = {name: score.per_8h for name, score in scores.items()}
    return panels


def stressed(seeds):
    def speed(score, load):
        waits = f"{score.median_wait:.0f} / {score.long_wait:.0f} min"
        return waits if load.per_hour else f"{score.per_8h:.1f}"

    row("Workload", "cardcrew", "Train", "Innocent: cardcrew", "Innocent: train")
    for name, load in STRESSES.items():
        sizes = [size for size in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32) if size * load.bad <= 1]
        scores = measure(ours, load, seeds), tuned(Train, sizes, load, seeds)[1]
        row(name, *(speed(s, load) for s in scores), *(f"{s.innocent:.1f}" for s in scores))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, help="48, or 8 with --stress")
    parser.add_argument("--stress", action="store_true", help="other workloads, against the train")
    parser.add_argument("--chart", type=Path, help="where to write the SVG")
    options = parser.parse_args()
    if options.stress:
        stressed(range(options.seeds or 8))
        return
    cold_start()
    decision_time()
    panels = saturated(range(options.seeds or 48))
    if options.chart:
        title = "Pull requests landed in 8 hours (30-minute CI, 5% bad, 2% flakes)"
        options.chart.write_text(bar_chart(title, panels))


if __name__ == "__main__":
    main()
