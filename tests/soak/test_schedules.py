"""Simulated faults, on every core."""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from simulating import simulate

WITNESS_EVERY = 40


def test_promises_hold_in_every_schedule(pytestconfig):
    rehearsal = simulate(count=0)
    assert rehearsal.failures == []
    first = pytestconfig.getoption("seed")
    count = pytestconfig.getoption("schedules") or max(rehearsal.sweep, 10_000)
    lanes = os.process_cpu_count()

    def share(lane):
        seeds = range(first + lane, first + count, lanes)
        return simulate(seed=seeds.start, count=len(seeds), stride=lanes, witness_every=WITNESS_EVERY)

    with ThreadPoolExecutor(lanes) as pool:
        outcomes = list(pool.map(share, range(lanes)))
    tally = sum((outcome.tally for outcome in outcomes), Counter())
    print(f"seeds {first:,} to {first + count - 1:,}; a sweep of every step is {rehearsal.sweep:,}")
    print(*(f"{number:>9,} {name}" for name, number in tally.most_common()), sep="\n")

    failures = [failure for outcome in outcomes for failure in outcome.failures]
    assert not failures, "\n".join(failures)
    assert tally["schedules"] == count
    assert tally["tables read by PyIceberg"] > 0
