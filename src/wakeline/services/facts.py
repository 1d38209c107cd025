"""What events have shown of services, each with the sources that showed it."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from wakeline.model.durations import Micros
from wakeline.model.services import Learned


class Fact(NamedTuple):
    """`subject` is a service's key, calls `target`, or is an address of `target`."""

    kind: Literal["key", "call", "address"]
    subject: str
    target: str
    sources: tuple[str, ...]
    seen: Micros


def learned_from(facts: Iterable[Fact]) -> Learned:
    learned = Learned()
    for kind, subject, target, _, seen in sorted(facts, key=lambda fact: fact.seen):
        if kind == "key":
            learned.keys[subject] = seen
        elif kind == "call":
            learned.calls.setdefault(subject, {})[target] = seen
        else:
            learned.addresses[subject] = target
    return learned
