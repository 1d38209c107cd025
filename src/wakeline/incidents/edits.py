"""What people do to incidents."""

from collections.abc import Collection

from msgspec.structs import replace

from wakeline.incidents.board import Board
from wakeline.incidents.open_incident import OpenIncident
from wakeline.model.durations import Micros
from wakeline.model.episodes import Note
from wakeline.model.errors import Invalid
from wakeline.model.incidents import Alert, Told
from wakeline.model.outlines import Origin
from wakeline.model.severities import rank


def own_episodes(board: Board, one: OpenIncident, *, acknowledged: bool = False) -> dict[str, str]:
    """Each with its trigger: those with no alert elsewhere, or only `acknowledged` ones."""
    episodes = {alert.episode: alert.trigger for alert in one.alerts.values()}
    return {
        episode: trigger
        for episode, trigger in episodes.items()
        if all(
            alert.incident == one.id or (acknowledged and alert.is_acknowledged)
            for alert in board.alerts_of(episode)
        )
    }


def acknowledge(board: Board, one: OpenIncident, at: Micros, by: str) -> None:
    """It covers the alerts that are there."""
    one.incident.acknowledged_at, one.incident.acknowledged_by = at, by
    one.incident.note(Note(at, "acknowledged", by))
    for alert in one.alerts.values():
        alert.is_acknowledged = True
    board.touch(one, *one.alerts.values())


def take(board: Board, one: OpenIncident, at: Micros, by: str) -> None:
    """An agent says that it is at work. The incident stays open, for a person to acknowledge."""
    one.incident.note(Note(at, "taken", by))
    board.touch(one)


def resolve(board: Board, one: OpenIncident, at: Micros, by: str) -> None:
    for alert in list(one.alerts.values()):
        board.end(alert, at, "user", by)


def merge(board: Board, gone: OpenIncident, kept: OpenIncident, at: Micros, reason: str) -> None:
    """Whoever was woken for either is not woken for the whole."""
    source, target = gone.incident, kept.incident
    is_by_user = source.held_until is None
    gone.retitle()
    if any(not alert.is_acknowledged for alert in gone.alerts.values()) and is_by_user:
        target.acknowledged_at = target.acknowledged_by = None
    for alert in list(gone.alerts.values()):
        board.remove(alert)
        if alert.id not in kept.alerts:
            board.put(kept, replace(alert, reason=reason, is_pinned=is_by_user), at)
    for name, told in source.told.items():
        own = target.told.get(name) or replace(told, page=told.page or source.id)
        severity = max(own.severity, told.severity, key=rank)
        target.told[name] = Told(max(own.at, told.at), severity, own.page)
    for name, waiting in source.waiting.items():
        target.waiting[name] = min(
            target.waiting.get(name, waiting), waiting, key=lambda w: w.since
        )
    target.absorbed += source.lineage
    if is_by_user:
        target.origins += source.origins
    target.declared = target.declared or source.declared
    target.firings += source.firings
    target.fired_at = max(target.fired_at or 0, source.fired_at or 0) or None
    target.note(Note(at, "merged", f"{source.id}: {reason}"))
    board.reindex(kept)
    for dispatch_id, incident in board.outcome.firings.items():
        if incident == source.id:
            board.outcome.firings[dispatch_id] = target.id
    board.outcome.raised.pop(source.id, None)
    source.merged_into, source.held_until = target.id, None
    board.close(gone, at, "merged", f"merged into {target.id}")


def split(
    board: Board, one: OpenIncident, members: Collection[str], at: Micros, by: str
) -> OpenIncident:
    """The alerts with these ids, keys or services become an incident of their own, which wakes."""
    names = {name for alert in one.alerts.values() for name in _names(alert)}
    if unknown := [name for name in members if name not in names]:
        raise Invalid(f"{one.id} has no open member {unknown[0][:80]!r}", field="members")
    leaving = [alert for alert in one.alerts.values() if not _names(alert).isdisjoint(members)]
    if len(leaving) == len(one.alerts):
        raise Invalid("at least one member has to stay", field="members")
    for alert in leaving:
        board.remove(alert)
    one.recount(leaving)
    services = {alert.service.name for alert in leaving} - {*one.incident.services}
    origins = one.incident.origins
    theirs = [origin for origin in origins if origin.service in services]
    one.incident.origins = [origin for origin in origins if origin not in theirs]
    one.incident.origins = one.incident.origins or [_own_origin(next(iter(one.alerts.values())))]
    board.taken = [leaving[0].episode]  # a new id, as the old ones stand for the old incident
    new = board.start(leaving[0], _own_origin(leaving[0]), at)
    new.incident.origins = theirs or new.incident.origins
    new.incident.waiting = dict(one.incident.waiting)
    for alert in leaving:
        board.put(new, replace(alert, reason=f"{by} split it from {one.id}", is_pinned=True), at)
    for alert in one.alerts.values():  # or their calls would take them after the origin
        alert.is_pinned = True
    one.incident.note(Note(at, "split", f"{by} moved {len(leaving)} of its alerts to {new.id}"))
    new.incident.note(Note(at, "split", f"{by} split it from {one.id}"))
    for each in (one, new):
        board.touch(each, *each.alerts.values())
        board.reindex(each)
        each.retitle()
    return new


def _names(alert: Alert) -> set[str]:
    return {alert.id, alert.key, alert.service.name}


def _own_origin(alert: Alert) -> Origin:
    service, at = alert.service, alert.joined_at
    return Origin(service.name, service.env, since=at, last=at)
