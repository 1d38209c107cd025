"""What a briefing concludes: its verdict, its headline and its opening sentences."""

from wakeline.briefing.analysis import Analysis
from wakeline.briefing.evidence import Evidence, Kind
from wakeline.briefing.ranking.suspects import Suspect, Verdict
from wakeline.briefing.rendering.suspects import described
from wakeline.briefing.request import BriefingRequest
from wakeline.briefing.wording import lapse, listed, offset, quoted, safe, shortened, utc
from wakeline.model.durations import MINUTE

_HEADLINE, _QUOTE = 120, 140
_AT_ONCE, _NEARLY_ALL = 2 * MINUTE, 0.9


def summarise(request: BriefingRequest, analysis: Analysis | None) -> dict[str, str]:
    verdict = analysis.ranking.verdict if analysis else Verdict.UNCLEAR
    cause = analysis.ranking.cause if analysis else None
    shared = analysis.ranking.one_of_many if analysis else None
    sentences = [_what_broke(request, cause or shared)]
    if cause:
        sentences += [f"{verdict.capitalize()} cause: {case_against(cause)}.", _who_suffers(cause)]
    elif shared:
        names = listed(sorted({shared.entity, *shared.twins}), 4)
        change = _symptom(shared.symptoms[0])
        sentences += ["No clear cause.", f"The same change is in {names}: {change}."]
    elif analysis:
        sentences.append(
            "No clear cause." if request.cause or request.incident else "Nothing stands out."
        )
    if analysis and cause and verdict is Verdict.POSSIBLE:
        rivals = (one for one in analysis.ranking.suspects[1:] if not (one.is_weak or one.follows))
        sentences += [f"It may also be {safe(rival.entity)}." for rival in [*rivals][:1]]
    return {
        "verdict": verdict.value,
        "headline": _headline(cause) if cause and verdict is Verdict.LIKELY else "",
        "summary": " ".join(filter(None, sentences)),
    }


def _headline(cause: Suspect) -> str:
    label, event = _circumstances(cause)
    parts = [one.title for one in (*cause.symptoms[:1], label) if one]
    if event and event.kind is Kind.LOCK:
        parts = [f"blocked by {event.title}"]
    elif event:
        parts.append(f"after {event.title}" if parts else event.title)
    return shortened(f"{safe(cause.entity)}: {' '.join(parts)}", _HEADLINE)


def _circumstances(cause: Suspect) -> tuple[Evidence | None, Evidence | None]:
    """The label value and the event that belong in one line. Of two, a loose one is left out."""
    labels = (one for one in cause.evidence if one.kind is Kind.LABEL and not one.is_symptom)
    label, event = next(labels, None), cause.set_off_by
    if label and event:
        if (cause.onset or event.onset) - event.onset > _AT_ONCE:
            return label, None
        if label.details["after"] < _NEARLY_ALL:
            return None, event
    return label, event


def _what_broke(request: BriefingRequest, cause: Suspect | None) -> str:
    onset = cause.onset if cause else None
    if incident := request.incident:
        names = listed([*dict.fromkeys(one.name for one in incident.members)], 2)
        services = listed([*dict.fromkeys(one.service or one.key for one in incident.members)])
        what = f"{names} fired for {services}" if incident.members else safe(incident.title)
    elif request.cause and not request.cause.trigger.condition.every:
        what = f"{safe(request.cause.trigger.name)} fired for {safe(request.entity)}"
        what += f" and {request.cause.entities - 1:,} more" if request.cause.entities > 1 else ""
    else:
        return f"Trouble began at {_when(onset, request)}." if onset else ""
    return f"{what}; the trouble began at {_when(onset, request)}." if onset else f"{what}."


def _when(instant: int, request: BriefingRequest) -> str:
    return f"{utc(instant, request.at)} ({offset(instant, request.at)})"


def case_against(cause: Suspect) -> str:
    label, event = _circumstances(cause)
    parts = [safe(cause.entity), *map(_symptom, cause.symptoms[:1])]
    parts += [label.title] if label else []
    event = event or (None if cause.symptoms else cause.evidence[0])
    if event and event.is_event:
        is_quoted = event.example and "was" not in event.details
        what = quoted(event.example.text, _QUOTE) if event.example and is_quoted else event.title
        delay = (cause.onset or 0) - event.onset
        if event.kind is Kind.LOCK:  # it comes first, and in place of its own alert
            is_its_alert = cause.symptoms and cause.symptoms[0].source == event.source
            parts[1 : 1 + bool(is_its_alert)] = [f"where {what}"]
        else:
            parts.append(f"{lapse(delay)} after {what}" if delay > 0 else f"with {what}")
    return ", ".join(parts)


def _symptom(evidence: Evidence) -> str:
    if evidence.statement:
        failure = f"{described(evidence.thrown, _QUOTE // 2)} for" if evidence.thrown else "slow in"
        return f"{failure} {quoted(evidence.statement, _QUOTE)}"
    if evidence.thrown:
        return described(evidence.thrown, _QUOTE)
    is_line = (
        evidence.kind in (Kind.NEW_PATTERN, Kind.NAMED, Kind.ALERT) or "events" in evidence.details
    )
    if is_line and evidence.example and evidence.kind is not Kind.ORIGIN:
        return quoted(evidence.example.text, _QUOTE)
    return evidence.summary


def _who_suffers(cause: Suspect) -> str:
    victims = {name for one in cause.symptoms for name in one.victims}
    names = sorted({*cause.followers, *victims, *cause.alike} - {cause.entity})
    parts = [listed(names, 4)] if names else []
    parts += [
        f"at least {one.details['values']:,} values of {one.details['field']}"
        for one in cause.evidence
        if one.kind is Kind.IMPACT
    ]
    return f"Also affected: {'; '.join(parts)}." if parts else ""
