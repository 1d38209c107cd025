"""The entity that a briefing is about, and the entities that may be behind its trouble."""

from collections.abc import Collection
from dataclasses import dataclass, field

from wakeline.briefing.change import Change
from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.outlines import Origin

STANDS_OUT = 0.5


@dataclass(frozen=True)
class Focus:
    keys: frozenset[str]
    fired_at: Micros
    fired: Collection[Position] = ()  # its own alarm is no explanation of itself
    values: frozenset[str] = frozenset()  # label values that all of its firing events carry
    text: str = ""  # of one of them
    labels: tuple[Change, ...] = ()
    origin: Origin | None = None
    elsewhere: frozenset[str] = frozenset()  # the keys of other incidents' origins


@dataclass
class Suspect:
    entity: str
    score: float = 0
    changes: list[Change] = field(default_factory=list)  # the most telling first
    follows: str | None = None  # a callee that accounts for its trouble
    followers: int = 0
    alike: int = 0  # other entities that changed in the same way

    @property
    def stands_out(self) -> bool:
        return self.score >= STANDS_OUT


def by_score(suspects: Collection[Suspect]) -> list[Suspect]:
    return sorted(suspects, key=lambda suspect: (-suspect.score, suspect.entity))
