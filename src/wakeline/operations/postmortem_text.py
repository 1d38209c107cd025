"""A postmortem's Markdown. What nobody has confirmed is never stated as a fact."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import itemgetter

import msgspec

from wakeline.catalog.entries import Silence
from wakeline.model.durations import Micros, length_of_time
from wakeline.model.episodes import Note
from wakeline.model.incidents import Alert, Incident
from wakeline.model.markdown import bullets, document, quote, section, table, text
from wakeline.model.records import NamedSuspect, Record, Remark
from wakeline.model.runs import Run
from wakeline.model.times import from_datetime
from wakeline.model.values import counted
from wakeline.operations.report_wording import closed_by, is_unclear, moment, who, why_it_ended

_MOST_ALERTS = 20
_MOST_SUSPECTS = 5
_WHO_SUFFERED = ("impact", "label")
_STEPS = {
    "joined": "An alert joined",
    "left": "An alert left",
    "origin": "Wakeline's grouping found a new lead",
    "severity": "Severity rose",
}
_WAKES = {"escalated": " for the higher severity", "reminder": " as a reminder"}


class Observation(msgspec.Struct):
    kind: str
    text: str
    onset: datetime
    source: str = ""
    event_ids: list[str] = []


class Suspect(msgspec.Struct):
    entity: str
    changes: list[Observation] = []
    follows: str | None = None


class Briefed(msgspec.Struct):
    """What is read of a briefing's JSON."""

    at: datetime
    verdict: str = "unclear"
    suspects: list[Suspect] = []


@dataclass(frozen=True)
class Facts:
    now: Micros
    incident: Incident
    record: Record
    alerts: Sequence[Alert]
    suspects: Sequence[NamedSuspect]
    briefed: Briefed | None  # None once its firing has been pruned
    runs: Sequence[Run]
    silences: Sequence[Silence]

    @property
    def leading(self) -> Suspect | None:
        """The suspect that was confirmed; without a verdict from a person, the likeliest."""
        said, briefed = self.record.feedback, self.briefed
        if not briefed:
            return None
        if said and said.is_about_cause:
            return next((one for one in briefed.suspects if one.entity == said.suspect), None)
        return None if briefed.verdict == "unclear" else next(iter(briefed.suspects), None)


def postmortem_text(facts: Facts) -> str:
    incident, said = facts.incident, facts.record.feedback
    state = "" if incident.resolved_at else " It is still open."
    wake = (
        f" T is the briefing, at {moment(from_datetime(facts.briefed.at))}."
        if facts.briefed
        else ""
    )
    fix = f"According to {who(said.fix_by)}:\n\n{quote(said.fix)}" if said and said.fix else ""
    notes = (f"{who(n.by)}, {moment(n.at)}:\n\n{quote(n.text)}" for n in facts.record.notes)
    return document(
        f"Postmortem: {text(incident.title)}",
        f"A draft for `{incident.id}`, as of {moment(facts.now)}. Times are UTC.{wake}{state}",
        section("Impact", bullets(_impact(facts))),
        section("Cause", *_cause(facts)),
        section("Fix", fix, empty="Nobody has said what fixed it."),
        section("Timeline", table(("When", "What"), _timeline(facts))),
        section("Evidence", *_evidence(facts), empty="No briefing named a suspect."),
        section("Agents' findings", *map(_finding, facts.runs)),
        section("Who did what", bullets(_deeds(facts)), empty="Nobody acted on it in Wakeline."),
        section("Notes", *notes),
    )


def _impact(facts: Facts) -> Iterator[str]:
    incident, opened_at = facts.incident, facts.incident.opened_at
    lasted = length_of_time(max(0, (incident.resolved_at or facts.now) - opened_at))
    until = f"to {moment(incident.resolved_at)}" if incident.resolved_at else "until now"
    yield f"**Duration:** {lasted}, from {moment(opened_at)} {until}"
    yield f"**Severity:** {incident.severity}"
    if incident.services:
        yield f"**Services:** {', '.join(map(text, incident.services))}"
    labels = list(dict.fromkeys(one.label for one in facts.alerts))
    more = " and more" if labels[_MOST_ALERTS:] else ""
    yield f"**Alerts:** {', '.join(map(text, labels[:_MOST_ALERTS]))}{more}"
    for one in facts.leading.changes if facts.leading else ():
        if one.kind in _WHO_SUFFERED:
            yield f"**Seen in the events:** {text(one.text)}"
    acknowledged = (one.at for one in incident.notes if one.what == "acknowledged")
    at = next(acknowledged, incident.acknowledged_at)
    taken = f"acknowledged after {length_of_time(max(0, at - opened_at))}" if at else None
    sent = f"{counted(incident.firings, 'firing')}, {counted(incident.wakes, 'wake')} by incident"
    yield f"**Response:** {sent}; {taken or 'not acknowledged'}"


def _cause(facts: Facts) -> Iterator[str]:
    said, first = facts.record.feedback, next(iter(facts.suspects), None)
    if said and said.cause:
        yield f"**Confirmed** by {who(said.by)} at {moment(said.at)}:\n\n{quote(said.cause)}"
        if first and said.first_was_right is False:
            yield f"The briefing's first suspect, {text(first.entity)}, was not the cause."
    elif said and said.is_about_cause:
        yield f"**Not known.** According to {who(said.by)}, none of the briefing's suspects was it."
    elif first and not is_unclear(facts.record):
        yield "**Unconfirmed.** Nobody has confirmed a cause. The briefing only suspected this:"
        yield quote(first.text)
    else:
        yield "**Not known.** The briefing found no clear cause, and nobody has named one."


def _evidence(facts: Facts) -> Iterator[str]:
    briefed = facts.briefed
    if briefed and briefed.suspects:
        yield "What the briefing saw in the events:"
        for suspect in briefed.suspects[:_MOST_SUSPECTS]:
            effect = f"; it seemed to follow {text(suspect.follows)}" if suspect.follows else ""
            yield f"**{text(suspect.entity)}** ({_standing(suspect.entity, facts)}{effect})"
            yield bullets(map(_observed, suspect.changes))
    elif facts.suspects:
        yield "The briefing is no longer kept. These were its suspects:"
        yield bullets(
            f"{text(one.text)} ({_standing(one.entity, facts)})"
            for one in facts.suspects[:_MOST_SUSPECTS]
        )


def _standing(entity: str, facts: Facts) -> str:
    if not ((said := facts.record.feedback) and said.is_about_cause):
        return "unconfirmed"
    return "the confirmed cause" if entity == said.suspect else "not the cause"


def _observed(one: Observation) -> str:
    where = " ".join(filter(None, (one.source, *one.event_ids)))
    return text(f"{one.text} ({where})" if where else one.text)


def _finding(run: Run) -> str:
    said = f"{text(run.agent)}, {moment(run.finished_at or run.queued_at)}"
    return f"{said}, in its own judgement:\n\n{quote(run.finding.text if run.finding else '')}"


def _timeline(facts: Facts) -> Iterator[tuple[str, str]]:
    lines = [
        (from_datetime(one.onset), f"Seen on {text(leading.entity)}: {text(one.text)}")
        for leading in filter(None, [facts.leading])
        for one in leading.changes
        if one.kind not in _WHO_SUFFERED
    ]
    lines += [(note.at, _step(note, facts)) for note in facts.incident.notes]
    lines += [(one.at, f"{who(one.by)} {_remarked(one)}") for one in facts.record.remarks]
    lines += [
        (run.finished_at or run.queued_at, f"{text(run.agent)} gave a finding")
        for run in facts.runs
    ]
    return ((moment(at), what) for at, what in sorted(lines, key=itemgetter(0)))


def _step(note: Note, facts: Facts) -> str:
    incident = facts.incident
    match note.what:
        case "opened":
            return f"Opened by {text(incident.trigger)} on {text(incident.key)}"
        case "woke":
            return f"Woke its subscribers{_WAKES.get(note.detail, '')}"
        case "acknowledged":
            return f"{who(note.detail)} acknowledged it"
        case "resolved":
            return f"Resolved: {text(why_it_ended(incident))}"
    step = _STEPS.get(note.what) or note.what.replace("_", " ").capitalize()
    return f"{step}: {who(note.detail)}" if note.detail else step


def _remarked(remark: Remark) -> str:
    """Feedback can be corrected, so only the cause's own section has its words."""
    if remark.what == "owner":
        return f"made {who(remark.text)} the owner" if remark.text else "left it without an owner"
    if remark.what == "feedback":
        return "withdrew the feedback" if remark.text == "withdrawn" else "gave feedback"
    return "added a note"


def _deeds(facts: Facts) -> Iterator[str]:
    incident, record = facts.incident, facts.record
    deeds = [(one.at, one.by, _remarked(one)) for one in record.remarks]
    deeds += [
        (n.at, n.detail, "acknowledged it") for n in incident.notes if n.what == "acknowledged"
    ]
    deeds += [
        (
            one.starts,
            one.spec.author or "",
            f"silenced some of its alerts ({text(one.spec.reason)})",
        )
        for one in facts.silences
    ]
    if person := closed_by(incident):
        deeds.append((incident.resolved_at or 0, person, "closed it"))
    by_person: dict[str, dict[str, Micros]] = {}
    for at, by, what in sorted(deeds, key=itemgetter(0)):
        by_person.setdefault(by, {}).setdefault(what, at)
    if record.owner:
        yield f"**Owner:** {who(record.owner)}"
    for by, own in by_person.items():
        yield f"**{who(by)}** " + "; ".join(f"{what} at {moment(at)}" for what, at in own.items())
    for note in incident.notes:
        if note.what in ("merged", "split"):
            yield f"{_step(note, facts)}, at {moment(note.at)}"
