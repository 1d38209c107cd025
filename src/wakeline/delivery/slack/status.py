"""An incident as it is now, for the first message of its threads."""

import hashlib
from collections.abc import Collection, Iterator, Sequence

import msgspec

from wakeline.briefing.wording import safe
from wakeline.catalog.catalog import Entries
from wakeline.catalog.entries import Silence
from wakeline.catalog.silences import labels_of
from wakeline.delivery.slack.blocks import Block, plain, section
from wakeline.model.durations import Micros
from wakeline.model.incidents import Alert, Incident
from wakeline.model.records import Feedback
from wakeline.model.slack_requests import Button
from wakeline.model.times import to_datetime
from wakeline.model.values import counted
from wakeline.store.control.incidents import Explained, IncidentRows, following_merges
from wakeline.store.control.store import ControlStore

_MOST_NAMED = 8
_MOST_ALERTS = 500
_LONGEST_TEXT = 600
_RECOVERED = ("clear", "sender")
_LABELS: dict[Button, str] = {
    "acknowledge": "Acknowledge",
    "resolve": "Resolve",
    "silence_form": "Silence",
    "feedback_form": "Right cause?",
}
_OPTIONS: dict[Button, Block] = {
    "acknowledge": {"style": "primary"},
    "resolve": {
        "confirm": {
            "title": plain("Resolve this incident?"),
            "text": plain("If a condition holds again, that is a new incident."),
            "confirm": plain("Resolve"),
            "deny": plain("Cancel"),
        }
    },
}


class Status(msgspec.Struct, frozen=True):
    incident: str
    title: str
    is_explained: bool  # the title is a briefing's
    is_over: bool
    lines: tuple[str, ...]
    buttons: tuple[Button, ...]
    is_merged: bool = False  # the thread began with another incident

    @property
    def digest(self) -> str:
        return hashlib.blake2b(msgspec.json.encode(self), digest_size=8).hexdigest()

    def blocks(self, *, with_title: bool) -> list[Block]:
        lines = [f"Merged into {self.incident}, which is shown here."] if self.is_merged else []
        lines += [f"Incident: {safe(self.title, _LONGEST_TEXT)}"] if with_title else []
        buttons = [
            {"type": "button", "action_id": one, "text": plain(_LABELS[one])}
            | _OPTIONS.get(one, {})
            for one in self.buttons
        ]
        actions = [{"type": "actions", "elements": buttons}] if buttons else []
        return [section("\n".join([*lines, *self.lines])), *actions]


def statuses(
    control: ControlStore, catalog: Entries, ids: Collection[str], now: Micros, has_buttons: bool
) -> dict[str, Status]:
    """By id. That of a merged incident gets the status of the one that it went into. It blocks."""
    current = _current(control.incidents, ids)
    kept = {incident.id for incident, _ in current.values()}
    records, alerts = control.records.get_all(kept), control.incidents.count_alerts(kept)
    silences = catalog.all(Silence).values()
    active = [(one, ends) for one in silences if (ends := one.ends_if_active(now))]
    found = {}
    for name, (incident, explanation) in current.items():
        is_over, record = incident.resolved_at is not None, records.get(incident.id)
        names = incident.services or [incident.key]
        lines = [_state(incident), reach(incident.severity, alerts.get(incident.id, 0), names)]
        if active and not is_over:
            lines += _silenced(control.incidents.alerts(incident.id, _MOST_ALERTS), active)
        lines += [f"Owner: {safe(record.owner, _LONGEST_TEXT)}"] if record and record.owner else []
        lines += feedback_lines(record.feedback if record else None)
        found[name] = Status(
            incident.id,
            explanation.headline if explanation else incident.title,
            explanation is not None,
            is_over,
            tuple(lines),
            _buttons(incident) if has_buttons else (),
        )
    return found


def reach(severity: str, alerts: int, names: Sequence[str]) -> str:
    shown = [*dict.fromkeys(map(safe, names))]
    some = ", ".join(shown[:_MOST_NAMED]) + (" and more" if len(shown) > _MOST_NAMED else "")
    return f"{severity.capitalize()} · {counted(alerts, 'alert')} on {some}"


def feedback_lines(feedback: Feedback | None) -> Iterator[str]:
    if feedback is None:
        return
    by = safe(feedback.by, _LONGEST_TEXT)
    if feedback.cause:
        yield f"Cause, confirmed by {by}: {safe(feedback.cause, _LONGEST_TEXT)}"
    elif feedback.first_was_right is False:
        yield f"No suspect was right, says {by}."
    if feedback.fix:
        yield f"Fix: {safe(feedback.fix, _LONGEST_TEXT)}"


def moment(at: Micros) -> str:
    return f"{to_datetime(at):%Y-%m-%d %H:%M} UTC"


def _current(rows: IncidentRows, ids: Collection[str]) -> dict[str, Explained]:
    known = {one[0].id: one for one in rows.get_all(ids) if not one[0].merged_into}
    return {name: one for name in ids if (one := known.get(name) or following_merges(rows, name))}


def _state(incident: Incident) -> str:
    who = incident.acknowledged_by and safe(incident.acknowledged_by, _LONGEST_TEXT)
    if incident.resolved_at is None:
        return f"Acknowledged by {who}" if who else "Open, and not acknowledged"
    if incident.ending == "user":
        how = f" by {safe(incident.notes[-1].detail, _LONGEST_TEXT)}"
    else:
        how = ": it recovered" if incident.ending in _RECOVERED else ", but may not have recovered"
    return f"Resolved at {moment(incident.resolved_at)}{how}" + (
        f" · acknowledged by {who}" if who else ""
    )


def _silenced(alerts: list[Alert], active: list[tuple[Silence, Micros]]) -> Iterator[str]:
    def until(alert: Alert) -> Micros:
        """An alert names a silence only some time after it began, and not the one that follows."""
        labels = labels_of(alert)
        covering = (
            ends
            for one, ends in active
            if one.name == alert.silence
            or (one.spec.trigger in (None, alert.trigger) and one.spec.covers(labels))
        )
        return max(covering, default=0)

    alerts = [one for one in alerts if one.ended_at is None]
    if ends := [*filter(None, map(until, alerts))]:
        yield f"Silenced until {moment(min(ends))}: {len(ends)} of {counted(len(alerts), 'alert')}"


def _buttons(incident: Incident) -> tuple[Button, ...]:
    if incident.resolved_at is not None:
        return ("feedback_form",)
    return tuple(one for one in _LABELS if one != "acknowledge" or incident.acknowledged_at is None)
