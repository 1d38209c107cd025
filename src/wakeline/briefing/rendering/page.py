"""A briefing's parts, laid out within its budget."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from wakeline.briefing.analysis import Analysis
from wakeline.briefing.reading.related import Link, Notes
from wakeline.briefing.reading.timeline import Entry, Interest, Timeline
from wakeline.briefing.rendering import alerts, precedents, sections, suspects
from wakeline.briefing.rendering.left_out import Tally, left_out
from wakeline.briefing.rendering.sections import Section, size_of
from wakeline.briefing.rendering.summary import case_against, summarise
from wakeline.briefing.request import Briefing, BriefingRequest
from wakeline.briefing.wording import SEPARATOR, pair, safe
from wakeline.model.events import StoredEvent
from wakeline.model.fingerprints import Fingerprint
from wakeline.model.records import Assessment, NamedSuspect, Record

NO_EVENTS = "(no events for this selector in the window)"
_HEADING = ["", "## Timeline"]
_LONGEST_TEXT = 400
_SHORTEST_LINE = 40
_ORDINARY_EVERY, _ROUTINE_EVERY = 800, 8_000  # characters of the budget for one such line
_COUNTS_MAY_GROW = 10  # characters for each source, once its folded events are known

_Candidate = tuple[Entry, Tally, str | None]  # the last says what links it to the entity


@dataclass
class Contents:
    timeline: Timeline | None = None  # None if the store could not be read
    analysis: Analysis | None = None  # None if it failed or ran out of time
    alerts: list[StoredEvent] = field(default_factory=list)  # those that fired, with payloads
    notices: list[str] = field(default_factory=list)
    fingerprint: Fingerprint | None = None
    precedents: list[Record] = field(default_factory=list)  # earlier incidents that looked alike


def lay_out(request: BriefingRequest, contents: Contents) -> Briefing:
    """The timeline gets what the other parts leave, and they may take only a share each."""
    summary = summarise(request, contents.analysis)
    summary["summary"] += precedents.sentence(contents.precedents, request.at)
    opening = sections.opening(request, summary["summary"], contents.notices)
    storm = sections.storm(request, contents.analysis, request.budget // 10)
    parts = [opening]
    if (timeline := contents.timeline) is not None:
        analysis = contents.analysis
        groups = _groups(request, timeline, analysis.links if analysis else [])
        tallies = [tally for _, own, _ in groups for tally in own.values()]
        room = request.budget - opening.size - storm.size
        reserved = left_out(request, tallies, room // 3).size
        reserved = min(room // 3, reserved + _COUNTS_MAY_GROW * len(tallies))
        room -= reserved
        notes = analysis.notes if analysis else Notes([], [])
        findings = sections.notes(
            "Earlier findings", "findings", notes.findings, request.at, room // 6
        )
        memories = sections.notes("Remembered", "memories", notes.memories, request.at, room // 8)
        parts.append(alerts.section(request, contents.alerts, room // 4))
        if analysis:
            parts.append(sections.tables(analysis.tables, room // 3))
            left = room - parts[-1].size - parts[-2].size
            parts.append(suspects.what_changed(request, analysis, left // 2))
            trace = suspects.trace(request, analysis, left // 8)
            spare = left - parts[-1].size - trace.size - findings.size - memories.size
            share = min(max(left // 5, precedents.LEAST_ROOM), spare * 2 // 3)
            fingerprint, earlier = contents.fingerprint, contents.precedents
            parts += [precedents.section(fingerprint, earlier, request.at, share), trace]
        room -= findings.size + memories.size + sum(part.size for part in parts[1:])
        told = {one["id"] for one in (*findings.data["findings"], *memories.data["memories"])}
        parts += [_timeline(request, groups, told, room), findings, memories]
        parts.append(left_out(request, tallies, reserved + room - parts[-3].size))
    parts.insert(1, storm)
    data: dict[str, Any] = {
        name: []
        for name in (
            "alerts",
            "counts",
            "suspects",
            "earlier",
            "trace",
            "timeline",
            "findings",
            "memories",
            "left_out",
        )
    }
    data |= summary
    for part in parts:
        data |= part.data
    text = "\n".join(line for part in parts for line in part.lines)
    return Briefing(text, data, data["headline"], _assessment(contents, data))


def _assessment(contents: Contents, data: dict[str, Any]) -> Assessment | None:
    if not contents.analysis:
        return None
    shown = contents.analysis.ranking.suspects[: len(data["suspects"])]
    named = tuple(NamedSuspect(safe(one.entity), case_against(one)) for one in shown)
    return Assessment(data["verdict"], named, contents.fingerprint)


_Group = tuple[Timeline, dict[str, Tally], str | None]


def _groups(request: BriefingRequest, timeline: Timeline, links: list[Link]) -> list[_Group]:
    def tallies(of: Timeline, selector: dict[str, str]) -> dict[str, Tally]:
        times = (entry.event.event_time - 1 for entry in of.fired)
        since = min([request.at - request.window, *times])
        return {name: Tally(name, selector, since, count) for name, count in of.totals.items()}

    return [
        (timeline, tallies(timeline, timeline.selector or request.selector), None),
        *(
            (
                one.timeline,
                tallies(one.timeline, {one.field: one.value}),
                pair(one.field, one.value),
            )
            for one in links
        ),
    ]


def _timeline(request: BriefingRequest, groups: list[_Group], told: set[str], room: int) -> Section:
    room -= size_of(_HEADING)
    length = min(_LONGEST_TEXT, room // 5)
    rows = []
    # A read asks for the entity's events; a wake needs only enough of the routine to see it.
    is_wake = bool(request.cause or request.incident)
    quotas = {
        Interest.NOTABLE: request.budget,
        Interest.ORDINARY: request.budget // _ORDINARY_EVERY if is_wake else request.budget,
        Interest.ROUTINE: request.budget // _ROUTINE_EVERY * (1 if is_wake else 4) + 1,
        Interest.NONE: 0,
    }
    for entry, tally, link in _in_turn(groups):
        if entry.event.id not in told:
            if not quotas[interest := entry.interest]:
                continue
            quotas[interest] -= 1
            if room < _SHORTEST_LINE:
                break
            line, data = entry.render(request.at, length)
            line += f"{SEPARATOR}linked by {link}" if link else ""
            if len(line) >= room:
                continue
            room -= len(line) + 1
            told.add(entry.event.id)
            order = entry.event.event_time, entry.event.position
            rows.append((order, line, {**data, "linked_by": link}))
        tally.shown += len(entry.events)
        tally.folded += entry.count - len(entry.events)
    rows.sort(key=lambda row: row[0])
    lines = [line for _, line, _ in rows]
    if not groups[0][0].totals and len(NO_EVENTS) < room:
        lines.insert(0, NO_EVENTS)
    return Section(_HEADING + lines if lines else [], {"timeline": [row[2] for row in rows]})


def _in_turn(groups: list[_Group]) -> Iterator[_Candidate]:
    """Two of the entity's own lines, then one of a linked entity, and so on."""
    own, *linked = [
        [(entry, tallies[entry.event.source], link) for entry in timeline.entries]
        for timeline, tallies, link in groups
    ]
    others = [candidate for turn in zip_longest(*linked) for candidate in turn if candidate]
    for turn in zip_longest(own[::2], own[1::2], others):
        yield from filter(None, turn)
