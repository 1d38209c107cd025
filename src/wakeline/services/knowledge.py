"""All that is remembered of one project's services."""

from collections.abc import Iterable, Mapping

import msgspec

from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Source
from wakeline.model.durations import DAY, Micros
from wakeline.model.events import Position
from wakeline.services.facts import Fact

REMEMBERED_FOR = 21 * DAY
MAX_FACTS = 20_000


class Knowledge(msgspec.Struct, frozen=True):
    """Stored as JSON. A new field needs a default, for rows stored earlier."""

    sources: dict[str, str] = {}  # those that were read, each with its `source_versions`
    after: Position = 0  # later events have not been read, or need a second reading
    facts: tuple[Fact, ...] = ()

    def valid_facts(self, sources: Mapping[str, str]) -> list[Fact]:
        valid = {name for name, version in self.sources.items() if sources.get(name) == version}
        return [fact for fact in self.facts if valid.issuperset(fact.sources)]

    def extended(
        self, sources: Mapping[str, str], after: Position, facts: Iterable[Fact], now: Micros
    ) -> "Knowledge":
        """Without what is too old, or came from a source that is not among these."""
        oldest_first = sorted([*self.valid_facts(sources), *facts], key=lambda fact: fact.seen)
        latest = {fact.claim: fact for fact in oldest_first if fact.seen > now - REMEMBERED_FOR}
        # Pods and their addresses come and go, so the oldest make room.
        kept = sorted(latest.values(), key=lambda fact: fact.seen)[-MAX_FACTS:]
        return Knowledge(dict(sources), after, tuple(kept))


def source_versions(catalog: Catalog, project: str) -> dict[str, str]:
    """A source that is made anew, or keyed by another label, no longer vouches for its old keys."""
    return {
        name: f"{source.created_at} {source.primary_label or ''}"
        for name, source in catalog.all(Source).items()
        if project in source.projects and not source.is_findings
    }
