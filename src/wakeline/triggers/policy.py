"""A trigger's timing, as numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from wakeline.model.durations import DAY, MINUTE, Micros, parse_duration
from wakeline.model.episodes import Ending, Entity, Observation, SenderAlert
from wakeline.model.severities import rank
from wakeline.model.triggers import TriggerSpec

_RESOLVE_AFTER = 5 * MINUTE
# An alert whose sender never reports its end, and an entity that never returns, must not stay open.
ALERT_LASTS = DAY
_ABSENCE_LASTS = 7 * DAY


@dataclass(frozen=True)
class Policy:
    trigger: str
    project: str
    group_by: tuple[str, ...]
    lasts: Micros  # how long a condition is taken to hold when no event says otherwise
    is_absence: bool
    hold: Micros
    cooldown: Micros
    once: bool
    repeat: Micros | None
    resolve_after: Micros
    resolve_after_sender: Micros
    storm_wait: Micros | None
    storm_by: tuple[str, ...]
    has_pager: bool  # a page, or the wait for one, ends with its incident

    @classmethod
    def of(cls, spec: TriggerSpec, two_polls: Micros, *, has_pager: bool = False) -> "Policy":
        condition = spec.condition
        patience = parse_duration(spec.resolve_after) if spec.resolve_after else None
        window = parse_duration(condition.window or "0s")
        return cls(
            trigger=spec.name,
            project=spec.project,
            group_by=tuple(condition.group_by),
            lasts=_ABSENCE_LASTS if condition.absent else max(window, two_polls),
            is_absence=bool(condition.absent),
            hold=parse_duration(spec.hold or "0s"),
            cooldown=parse_duration(spec.cooldown),
            once=spec.repeat == "never",
            repeat=parse_duration(spec.repeat) if spec.repeat and spec.repeat != "never" else None,
            resolve_after=_RESOLVE_AFTER if patience is None else patience,
            resolve_after_sender=patience or 0,
            storm_wait=parse_duration(spec.storm.wait) if spec.storm else None,
            storm_by=tuple(spec.storm.by) if spec.storm else (),
            has_pager=has_pager,
        )

    def patience(self, members: Sequence[Entity]) -> Micros:
        """How long these must be clear for their episode to resolve."""
        by_sender = all(one.sender_resolved for one in members)
        return self.resolve_after_sender if by_sender else self.resolve_after

    def ending(self, members: Sequence[Entity]) -> Ending:
        if all(one.sender_resolved for one in members):
            return "sender"
        never_back = (one.until >= one.seen_at + self.lasts for one in members)
        if any(one.alerts for one in members) or (self.is_absence and any(never_back)):
            return "expired"
        return "clear"

    def supersedes(self, observation: Observation, entity: Entity) -> bool:
        """A new alert after a quiet time is a new episode: the last one's end may be lost."""
        if not (entity.alerts and entity.episode) or self.storm_wait:
            return False
        known, firing = entity.alerts, observation.firing
        new = {key: one for key, one in firing.items() if one.is_new or key not in known}
        if not new or observation.at < entity.seen_at + self.lasts + self.resolve_after:
            return False
        if not self.has_pager or new.keys() & known.keys():
            return True
        # The known alerts may well go on. But with `once`, only a new episode fires again.
        return self.once and _gravest(new.values()) >= _gravest(known.values())


def _gravest(alerts: Iterable[SenderAlert]) -> int:
    return max(rank(one.severity) for one in alerts)
