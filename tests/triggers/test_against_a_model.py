"""The store's window query, against the plainest code that says the same."""

import operator
import random
from statistics import mean

import pytest

from wakeline.model.events import Event
from wakeline.model.selection import Selection, SourceView
from wakeline.model.triggers import Predicate
from wakeline.store.events.store import EventStore
from wakeline.store.events.windows import Rule

AGGREGATES = {"count": len, "sum": sum, "avg": mean, "min": min, "max": max}
OPS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le, "==": operator.eq}
WINDOW, LATENESS = 20, 40


def naive(stored, after, rule):
    """(key, arrival) of each window that holds and has a new event in it."""
    timely = [(n, at, e) for n, at, e in stored if at - e.event_time <= LATENESS]
    found = set()
    for _, _, end in timely:
        inside = [
            (n, at, e)
            for n, at, e in timely
            if e.key == end.key and end.event_time - WINDOW < e.event_time <= end.event_time
        ]
        value = AGGREGATES[rule.aggregate]([e.numbers["v"] for _, _, e in inside])
        holds = OPS[rule.predicate.op](value, rule.predicate.threshold)
        if holds and any(n > after for n, _, _ in inside):
            found.add((end.key, max(at for _, at, _ in inside)))
    return found


@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_late_tied_and_shuffled_events_breach_as_in_the_model(tmp_path, aggregate):
    rng = random.Random(aggregate)
    store, stored, now, judged, breaches = EventStore(tmp_path / "events"), [], 1000, 0, 0
    for _ in range(40):
        now += rng.choice([0, 1, 3, 10, 25])
        delays = rng.choices([0, 0, 0, 1, 5, 19, 20, 21, 40, 41], k=rng.randint(1, 4))
        events = [
            Event("s", now - delay, "t", rng.choice("ab"), "", {}, {"v": rng.randint(-2, 6)}, "{}")
            for delay in delays
        ]
        store.log.append(events, len(stored) + 1, now)
        stored += [(len(stored) + 1 + index, now, event) for index, event in enumerate(events)]
        if rng.random() < 0.6:
            predicate = Predicate(rng.choice(list(OPS)), rng.randint(1, 4))
            selection = Selection((SourceView("s"),))
            rule = Rule(selection, ("key_value",), aggregate, "v", predicate, WINDOW, LATENESS)
            verdict = store.windows.judge(rule, judged, len(stored))
            found = {(breach.group[0], breach.arrival) for breach in verdict.breaches}
            assert found == naive(stored, judged, rule)
            judged, breaches = len(stored), breaches + len(found)
    store.close()
    assert breaches > 5
