"""What a briefing is about, the entities that may be behind its trouble, and how sure that is."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum

from wakeline.briefing.evidence import Evidence, Kind
from wakeline.briefing.ranking.origins import MANY
from wakeline.briefing.ranking.weights import POSSIBLE
from wakeline.model.durations import MINUTE, Micros
from wakeline.model.events import Position


class Verdict(StrEnum):
    LIKELY = "likely"
    POSSIBLE = "possible"
    UNCLEAR = "no clear cause"


@dataclass(frozen=True)
class Focus:
    entities: frozenset[str]
    fired_at: Micros
    fired: Collection[Position] = ()  # its own alarm is no explanation of itself
    values: frozenset[str] = frozenset()  # label values that all of its firing events carry
    text: str = ""  # of one of them
    labels: tuple[Evidence, ...] = ()
    origin: Evidence | None = None  # where its traces end
    elsewhere: frozenset[str] = frozenset()  # the origins of other open incidents
    is_incident: bool = False
    # The other entities of its storm, each with a source in which its events are alarms too.
    fellows: frozenset[tuple[str, str]] = frozenset()


@dataclass
class Suspect:
    entity: str
    score: float = 0
    evidence: list[Evidence] = field(default_factory=list)  # the most telling first
    follows: str | None = None  # the entity that accounts for its trouble
    followers: set[str] = field(default_factory=set)
    alike: list[str] = field(default_factory=list)  # other entities that changed in the same way
    twins: set[str] = field(default_factory=set)  # of those, the ones that have all its signs
    set_off_by: Evidence | None = None  # an event just before its trouble
    is_weak: bool = False

    @property
    def symptoms(self) -> list[Evidence]:
        return [one for one in self.evidence if one.is_symptom]

    @property
    def is_one_of_many(self) -> bool:
        """Whether nothing sets it apart from several others."""
        has_label = any(one.kind is Kind.LABEL for one in self.evidence)
        return len(self.twins) + 1 >= MANY and not (self.set_off_by or has_label)

    @property
    def onset(self) -> Micros | None:
        """Of its main symptom, or of one as plain that came shortly before."""
        if not (symptoms := self.symptoms):
            return None
        main = symptoms[0]
        return min(
            one.onset
            for one in symptoms
            if one is main or (2 * one.score >= main.score and main.onset - one.onset <= MINUTE)
        )


@dataclass(frozen=True)
class Ranking:
    suspects: list[Suspect]  # the likeliest first
    verdict: Verdict

    @property
    def cause(self) -> Suspect | None:
        return None if self.verdict is Verdict.UNCLEAR else self.suspects[0]

    @property
    def one_of_many(self) -> Suspect | None:
        """The first suspect, if only its twins keep it from being the cause."""
        first = next(iter(self.suspects), None)
        is_plain = first and first.is_one_of_many and first.symptoms[0].score >= POSSIBLE
        return first if is_plain else None


def by_score(suspects: Collection[Suspect]) -> list[Suspect]:
    return sorted(suspects, key=lambda suspect: (-suspect.score, suspect.entity))
