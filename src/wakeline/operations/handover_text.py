"""A hand-over's Markdown, from its JSON."""

from collections.abc import Iterator

from wakeline.model.markdown import bullets, document, section, text
from wakeline.model.times import parse_time
from wakeline.model.values import counted, one_line
from wakeline.operations.context import Json
from wakeline.operations.report_wording import moment, who

_LONGEST = 300  # characters of a note, a cause or an error


def handover_text(handover: Json) -> str:
    project, lacking = handover["project_name"], handover["without_feedback"]
    unjudged = (_named(one) for one in handover["resolved"] if one["incident_id"] in lacking)
    return document(
        "Hand-over" + (f" for {text(project)}" if project else ""),
        f"From {_time(handover['since'])} to {_time(handover['until'])} UTC.",
        section("Still open", _incidents(handover, "open"), empty="Nothing is open."),
        section("Resolved", _incidents(handover, "resolved"), empty="Nothing was resolved."),
        section(
            "Silences", bullets(map(_silence, handover["silences"])), empty="None is in force."
        ),
        section(
            "Failed deliveries",
            bullets(map(_failure, handover["failed_deliveries"])),
            empty="None.",
        ),
        section("Without feedback", bullets(unjudged)),
    )


def _incidents(handover: Json, state: str) -> str:
    listed = ["\n  - ".join((_named(one), *_details(one))) for one in handover[state]]
    more = handover[f"{state}_count"] - len(listed)
    return bullets([*listed, f"And {more:,} more."] if more > 0 else listed)


def _named(incident: Json) -> str:
    return f"{text(incident['title'])} (`{incident['incident_id']}`, {incident['severity']})"


def _details(incident: Json) -> Iterator[str]:
    owner, acknowledged_by = incident["owner"], incident["acknowledged_by"]
    people = [f"{who(owner)} owns it."] if owner else []
    if incident["resolved_at"]:
        state = f"Resolved at {_time(incident['resolved_at'])}: {text(incident['why_resolved'])}."
    else:
        state = f"Open since {_time(incident['opened_at'])}."
        people += [f"{who(acknowledged_by)} acknowledged it."] if acknowledged_by else []
        people = people or ["**Nobody has it.**"]
    yield " ".join((state, *people))
    said, suspected = incident["feedback"] or {}, incident["suspected"]
    if said.get("cause"):
        yield f"Cause, confirmed by {who(said['by'])}: {_short(said['cause'])}"
    elif not incident["lacks_feedback"]:
        yield f"Cause not known: according to {who(said['by'])}, no suspect was right."
    elif suspected:
        yield f"Unconfirmed suspect: {_short(suspected)}"
    if said.get("fix"):
        yield f"Fix: {_short(said['fix'])}"
    if note := incident["last_note"]:
        yield f"Last note, by {who(note['by'])}: {_short(note['text'])}"


def _silence(silence: Json) -> str:
    subject = [f"trigger {silence['trigger']}"] if silence["trigger"] else []
    subject += [f"{name}={value}" for name, value in silence["match"].items()]
    until = (
        f"until {_time(silence['until'])}" + " (**ends in the next shift**)" * silence["ends_soon"]
    )
    by = who(silence["author"] or "")
    return f"{text(', '.join(subject))}, {until}, by {by}: {_short(silence['reason'])}"


def _failure(failure: Json) -> str:
    count = counted(failure["failed"], "delivery", "deliveries")
    return f"{count} to {text(failure['endpoint'])}: {_short(failure['error'])}"


def _short(value: str) -> str:
    return one_line(text(value), _LONGEST)


def _time(written: str) -> str:
    return moment(parse_time(written))
