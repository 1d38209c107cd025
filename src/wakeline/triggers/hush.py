"""Which silence, if any, covers an entity."""

from collections.abc import Callable, Sequence

from wakeline.catalog.entries import Silence
from wakeline.model.durations import SECOND, Micros
from wakeline.model.episodes import Entity

# How soon a change in an entity's labels, or the removal of a silence, takes effect.
LOOK_AGAIN = 30 * SECOND

# For each entity, the values of these labels that all events of its window share.
Describe = Callable[[Sequence[Entity], Sequence[str]], list[dict[str, str | None]]]


class Hush:
    def __init__(self, silences: Sequence[Silence], describe: Describe) -> None:
        self.silences = silences  # those that apply to the trigger
        self._describe = describe

    def labels(
        self, entities: Sequence[Entity], names: Sequence[str], at: Micros
    ) -> list[dict[str, str | None]]:
        stale = [
            entity
            for entity in entities
            if (needed := set(names) - entity.selector.keys())
            and (needed - entity.labels.keys() or _is_outdated(entity, at))
        ]
        if stale:
            wanted = sorted({*names, *(name for entity in stale for name in entity.labels)})
            for entity, labels in zip(stale, self._describe(stale, wanted), strict=True):
                entity.labels, entity.described_at = labels, entity.seen_at
        return [entity.labels | entity.selector for entity in entities]

    def covering(
        self, entities: Sequence[Entity], at: Micros
    ) -> list[tuple[Silence, Micros] | None]:
        """For each entity, the silence over it and when that ends."""
        active = [(one, ends) for one in self.silences if (ends := one.ends_if_active(at))]
        names = sorted({name for silence, _ in active for name in silence.spec.match})
        return [
            next((pair for pair in active if pair[0].spec.covers(labels)), None)
            for labels in self.labels(entities, names, at)
        ]


def _is_outdated(entity: Entity, at: Micros) -> bool:
    return entity.seen_at > entity.described_at and at >= entity.described_at + LOOK_AGAIN
