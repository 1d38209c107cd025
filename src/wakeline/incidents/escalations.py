"""When a subscriber that lets the agent go first is told after all."""

from collections.abc import Iterable

from wakeline.catalog.entries import Silence, Subscription
from wakeline.catalog.silences import labels_of
from wakeline.connectors.conventions import SERVICE
from wakeline.incidents.agent_work import AgentWork
from wakeline.model.durations import MINUTE, SECOND, Micros, format_duration, parse_duration
from wakeline.model.incidents import Alert
from wakeline.model.outlines import Escalation

AGENT_PATIENCE = 10 * MINUTE  # twice an agent's usual timeout
_SILENCE_LAG = 35 * SECOND  # a trigger checks its alerts against the silences every 30 s


def next_escalation(
    subscriber: Subscription, since: Micros, work: AgentWork, *, is_holding: bool
) -> tuple[Micros, Escalation | None] | None:
    """When it is due as things stand, for an incident that has concerned it from `since`.

    While every alert is clear, time alone pages nobody: the incident resolves, or relapses.
    """
    if not subscriber.escalates:  # it was edited while it waited
        return since, None
    if subscriber.escalate_if_agent_fails and work.failure:
        return max(since, work.failed_at), Escalation("agent", work.failure, work.finding)
    if not is_holding:
        return None
    if after := subscriber.escalate_after:
        why = f"nobody has acknowledged it within {after}"
        return since + parse_duration(after), Escalation("unacknowledged", why, work.finding)
    if work.awaited_since is None:
        return None
    why = f"no agent has answered within {format_duration(AGENT_PATIENCE)}"
    return max(since, work.awaited_since) + AGENT_PATIENCE, Escalation("agent", why, work.finding)


def is_silenced_since_clear(alert: Alert, silences: Iterable[Silence], at: Micros) -> bool:
    """A trigger checks only alerts that hold, so this goes by the labels that the alert keeps."""
    if alert.is_holding:
        return False
    labels = {SERVICE: alert.service.name} | labels_of(alert)
    return any(
        one.spec.trigger in (None, alert.trigger) and one.spec.covers(labels)
        for one in silences
        if one.ends_if_active(at)
    )


def after_new_silences(due: Micros, silences: Iterable[Silence]) -> Micros:
    """Put off until the triggers have told which alerts a silence of the last moment covers."""
    starts = [due - _SILENCE_LAG]
    for one in silences:
        if one.created_at <= due and one.ends_if_active(due):
            stretch = one.spec.recurring and one.spec.recurring.stretch_at(due)
            starts.append(max(one.created_at, one.starts, stretch[0] if stretch else 0))
    return max(starts) + _SILENCE_LAG
