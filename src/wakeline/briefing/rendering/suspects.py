"""The suspects with their evidence, and one trace that leads to the first."""

from typing import Any

from wakeline.briefing.analysis import Analysis
from wakeline.briefing.evidence import Evidence, Kind, Role
from wakeline.briefing.ranking.suspects import Suspect, Verdict
from wakeline.briefing.reading.related import Link
from wakeline.briefing.rendering.sections import Section, size_of
from wakeline.briefing.request import BriefingRequest
from wakeline.briefing.wording import SEPARATOR, figure, offset, pair, quoted, safe, undated, utc
from wakeline.connectors.stack_traces import Thrown
from wakeline.model.durations import Micros
from wakeline.model.events import event_id
from wakeline.model.times import iso
from wakeline.model.values import counted

_IN_FULL = 3  # suspects; the others get two lines each
_LONGEST_CONTACT = 300
_UNQUOTED = (Kind.SHIFT, Kind.LABEL, Kind.IMPACT, Kind.ORIGIN, Kind.LOAD)
_HEADINGS = {Verdict.LIKELY: " (likely cause first)", Verdict.POSSIBLE: " (possible cause first)"}


def what_changed(request: BriefingRequest, analysis: Analysis, room: int) -> Section:
    scan, (suspects, verdict) = (
        analysis.scan,
        (analysis.ranking.suspects, analysis.ranking.verdict),
    )
    scope = scan.scope
    lines = ["", f"## What changed{_HEADINGS.get(verdict, '')}"]
    if not suspects:
        lines.append(
            "Nothing stands out against the time before."
            if scope.has_history
            else "Nothing stands out, but there is no history yet to compare with."
        )
    elif verdict is Verdict.UNCLEAR:
        lines.append("Nothing stands out clearly.")
    notes = [f"{n:,} more {what} were not examined." for what, n in scan.unexamined.items()]
    if suspects and scope.has_history:
        notes.insert(0, f"Compared with the events since {offset(scope.oldest, request.at)}.")
    room -= size_of([*lines, *notes, _more(len(suspects))])
    shown: list[dict[str, Any]] = []
    for place, suspect in enumerate(suspects, start=1):
        own, data = _suspect(
            place, suspect, request, analysis.links, room if place == 1 else room * 2 // 3
        )
        if not own:
            notes.insert(0, _more(len(suspects) - len(shown)))
            break
        lines += own
        room -= size_of(own)
        shown.append(data | {"stands_out": place == 1 and verdict is Verdict.LIKELY})
    data = {
        "suspects": shown,
        "compared_since": iso(scope.oldest) if scope.has_history else None,
        "unexamined": scan.unexamined,
    }
    return Section(lines + notes if room >= 0 else [], data)


def trace(request: BriefingRequest, analysis: Analysis, room: int) -> Section:
    cause = analysis.ranking.cause
    path = next((one.path for one in cause.evidence if one.path), ()) if cause else ()
    if len(path) < 2:
        return Section([], {})
    kind = "slow" if path[-1].failure is None else "failing"
    lines = ["", f"## One {kind} trace, from entry to origin", f"trace_id={safe(path[0].trace)}"]
    spans = []
    for span in path:
        operation = span.operation
        text = f"{safe(operation.key)}: {safe(operation.name)}"
        text += f" to {safe(operation.peer)}" if operation.peer else ""
        text += f", {figure(span.duration_ms)} ms"
        if span.failure is not None:
            text += f", {quoted(span.error, 120)}" if span.error else ", failed"
        spans.append({"id": event_id(span.position), "service": safe(operation.key), "text": text})
    # The end says most, so a long path loses its middle.
    while len(spans) > 2 and size_of([*lines, *map(_span_line, spans)]) > room:
        del spans[1]
    lines += map(_span_line, spans)
    return Section(lines, {"trace": spans}) if size_of(lines) <= room else Section([], {})


def described(thrown: Thrown, length: int) -> str:
    title = thrown.title if thrown.type else thrown.message
    return quoted(title, length, keep_end=True) + (
        f" in {safe(thrown.frame)}" if thrown.frame else ""
    )


def _span_line(span: dict[str, str]) -> str:
    return f"- {span['text']}{SEPARATOR}{span['id']}"


def _more(suspects: int) -> str:
    return f"{suspects} more did not fit the budget."


def _suspect(
    place: int, suspect: Suspect, request: BriefingRequest, links: list[Link], room: int
) -> tuple[list[str], dict[str, Any]]:
    name = safe(suspect.entity) + (" (weak lead)" if suspect.is_weak else "")
    most = (
        1
        if place > 1 and (suspect.follows or suspect.is_weak)
        else None
        if place <= _IN_FULL
        else 2
    )
    lines: list[str] = []
    changes = []
    # A victim's deploy is worth its line too.
    last_change = next((one for one in suspect.evidence if one.role is Role.CHANGE), None)
    for evidence in [
        one for n, one in enumerate(suspect.evidence) if not most or n < most or one is last_change
    ]:
        line, data = _evidence(evidence, request.at, room // 4)
        line = f"   - {line}" if lines else f"{place}. {name}: {line}"
        if len(line) >= room:
            break
        room -= len(line) + 1
        lines.append(line)
        changes.append(data)
        for link in links if evidence.kind is Kind.LABEL else ():
            if (
                link.value == evidence.topic
                and len(line := _linked(link, request.at, room // 4)) < room
            ):
                room -= len(line) + 1
                lines.append(line)
    declared = request.services.declared.get(suspect.entity) if place == 1 else None
    known = {"owner": declared.owner, "runbook": declared.runbook} if declared else {}
    contacts = {name: safe(value, _LONGEST_CONTACT) for name, value in known.items() if value}
    for remark in (_remark(suspect), ", ".join(f"{name}: {to}" for name, to in contacts.items())):
        if lines and remark and len(line := f"   - {remark}") < room:
            room -= len(line) + 1
            lines.append(line)
    return lines, {
        "entity": safe(suspect.entity),
        "score": round(suspect.score, 2),
        "weak": suspect.is_weak,
        "follows": suspect.follows and safe(suspect.follows),
        "followers": len(suspect.followers),
        "alike": len(suspect.alike),
        "changes": changes,
        **contacts,
    }


def _remark(suspect: Suspect) -> str:
    if suspect.follows:
        return f"probably an effect of {safe(suspect.follows)}"
    if suspect.followers:
        return f"accounts for the trouble of {counted(len(suspect.followers), 'other')}"
    if suspect.alike and not suspect.evidence[0].is_event:
        return f"{len(suspect.alike)} other entities changed in the same way"
    return ""


def _evidence(evidence: Evidence, at: Micros, quote_length: int) -> tuple[str, dict[str, Any]]:
    when = offset(evidence.onset, at)
    if evidence.is_event:
        when = f" at {when}"
    elif evidence.until and offset(evidence.until, at) == when:
        when = f", at {when}"
    else:
        when = (
            f", from {when} to {offset(evidence.until, at)}"
            if evidence.until
            else f", since {when}"
        )
    quotes = _quotes(evidence, quote_length)
    text = evidence.summary + when + (f": {'; '.join(quotes)}" if quotes else "")
    ids = [event_id(position) for position in dict.fromkeys(evidence.positions)]
    source = f"[{safe(evidence.source)}] " if evidence.source else ""
    data = {
        "kind": evidence.kind.value,
        "entity": safe(evidence.entity),
        "source": safe(evidence.source),
        "text": text,
        "onset": iso(evidence.onset),
        "until": iso(evidence.until) if evidence.until else None,
        "event_ids": ids,
        **evidence.details,
        **evidence.chart(),
    }
    if thrown := evidence.thrown:
        data["exception"] = {name: safe(part, 300) for name, part in thrown._asdict().items()}
    return f"{text}{SEPARATOR}{source}{utc(evidence.onset, at)} {' '.join(ids)}".rstrip(), data


def _quotes(evidence: Evidence, length: int) -> list[str]:
    """The exception, the query, and the line itself unless it only repeats the exception."""
    thrown, example = evidence.thrown, evidence.example
    quotes = [described(thrown, length)] if thrown else []
    quotes += [f"query {quoted(evidence.statement, length)}"] if evidence.statement else []
    is_version = "was" in evidence.details and evidence.is_event
    if example and evidence.kind not in _UNQUOTED and not is_version:
        text = undated(example.text)
        if not (thrown and text.startswith(thrown.title)):
            quotes.append(quoted(text, min(length, 160) if thrown else length))
    return quotes


def _linked(link: Link, at: Micros, quote_length: int) -> str:
    """The linked row most worth showing, right under the label that led to it."""
    event, rows = link.timeline.entries[0].event, sum(link.timeline.totals.values())
    return (
        f"     {pair(link.field, link.value)} has {counted(rows, 'row')} in {safe(event.source)}, "
        f"such as at {offset(event.event_time, at)}: {quoted(event.text, quote_length)}"
        f"{SEPARATOR}{event.id}"
    )
