"""A shortcut for backtests, in which a condition may hold for every one of a million events."""

from collections.abc import Iterable, Iterator

from wakeline.model.durations import Micros
from wakeline.model.episodes import Entity, Group, Obstacle, Sighting
from wakeline.triggers.rules import key_of
from wakeline.triggers.tracker import Tracker

_Lull = tuple[Entity, Obstacle, Micros]  # no wake is possible for the entity until then


def thinned(tracker: Tracker, sightings: Iterable[Sighting]) -> Iterator[Sighting]:
    """For the tracker to read, less those that only prolong what can wake nobody yet.

    These are entered and counted here, with the same outcome but for the episode's history.
    """
    lulls: dict[Group, _Lull | None] = {}
    lasts, held_back = tracker.policy.lasts, tracker.held_back
    for sighting in sightings:
        at, group, newest = sighting.at, sighting.group, sighting.newest
        lull = lulls.get(group)
        if lull is None or at >= lull[2]:
            lull = lulls[group] = _lull(tracker, sighting)
        if lull and sighting.still and not (sighting.firing or sighting.resolved):
            entity = lull[0]
            if at < entity.until and not entity.alerts and newest and newest >= entity.newest:
                entity.seen_at, entity.end, entity.newest = at, sighting.end, newest
                entity.until = at + lasts
                held_back[lull[1]] += 1
                continue
        lulls[group] = None
        yield sighting


def _lull(tracker: Tracker, sighting: Sighting) -> _Lull | None:
    policy = tracker.policy
    entity = tracker.entities.get(key_of(policy.group_by, sighting.group))
    # A relapse that is still to be told must keep the window in which it crossed.
    if policy.storm_wait or not (entity and entity.episode and entity.told):
        return None
    obstacle, until, _ = tracker.obstacle(tracker.open[entity.episode], sighting.at)
    return (entity, obstacle, until or sighting.at + policy.lasts) if obstacle else None
