"""What events have shown of services, each with the sources that showed it."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from wakeline.model.durations import MINUTE, Micros
from wakeline.model.services import SEVERAL, Learned

# An address at which two services answer within this time is a proxy's. Later, it was reused.
_HANDOVER = 10 * MINUTE


class Fact(NamedTuple):
    """`subject` is a service's key or may be one, calls `target`, or is an address of `target`."""

    kind: Literal["key", "mention", "call", "address"]
    subject: str
    target: str
    sources: tuple[str, ...]
    seen: Micros

    @property
    def claim(self) -> tuple[object, ...]:
        """The same each time that it is seen."""
        return self[:-1]


def learned_from(facts: Iterable[Fact]) -> Learned:
    learned = Learned()
    last_answer: dict[str, Micros] = {}
    for kind, subject, target, _, seen in sorted(facts, key=lambda fact: fact.seen):
        if kind == "key":
            learned.keys[subject] = seen
        elif kind == "mention":
            learned.mentions[subject] = seen
        elif kind == "call":
            learned.calls.setdefault(subject, {})[target] = seen
        else:
            is_shared = (
                learned.addresses.get(subject, target) != target
                and seen - last_answer[subject] < _HANDOVER
            )
            learned.addresses[subject] = SEVERAL if is_shared else target
            last_answer[subject] = seen
    return learned
