"""The earlier incidents that this one looks like. Only what somebody confirmed is passed on."""

from collections.abc import Iterator, Sequence
from typing import Any

from wakeline.briefing.rendering.sections import Section, size_of
from wakeline.briefing.wording import lapse, quoted, safe, utc
from wakeline.model.durations import Micros
from wakeline.model.fingerprints import Fingerprint, differences
from wakeline.model.records import Record
from wakeline.model.times import iso

LEAST_ROOM = 400  # for one of them, with its cause and its fix
_MOST_TAUGHT = 2
_LONGEST_TEXT = 260


def chosen(precedents: Sequence[Record]) -> list[Record]:
    """The newest that have a cause or a fix, and the newest of all."""
    newest = sorted(precedents, key=lambda one: -one.opened_at)
    taught = [one for one in newest if one.teaches][:_MOST_TAUGHT]
    return taught + [one for one in newest[:1] if not one.teaches]


def sentence(precedents: Sequence[Record], at: Micros) -> str:
    return "".join(
        f" It looks like {one.incident}, {lapse(at - one.opened_at)} ago."
        for one in chosen(precedents)[:1]
    )


def section(
    now: Fingerprint | None, precedents: Sequence[Record], at: Micros, room: int
) -> Section:
    lines, shown = ["", "## Seen before"], []
    length = min(_LONGEST_TEXT, room // 5)
    for record in chosen(precedents):
        if now and (then := record.fingerprint):
            own = [*_lines(record, then, now, at, length)]
            while own and size_of([*lines, *own]) > room:
                own.pop()
            if len(own) > 1:
                lines += own
                shown.append(_data(record, then, now) | {"text": "\n".join(own)})
    rest = f"{len(precedents) - len(shown):,} more looked like it."
    if len(precedents) > len(shown) and size_of([*lines, rest]) <= room:
        lines.append(rest)
    return Section(lines if shown else [], {"earlier": shown})


def _lines(
    record: Record, then: Fingerprint, now: Fingerprint, at: Micros, length: int
) -> Iterator[str]:
    when = f"{utc(record.opened_at, at)} ({lapse(at - record.opened_at)} ago)"
    yield f"- {record.incident} at {when}: {_shared(then, now, length // 2)}."
    feedback = record.feedback
    if feedback and feedback.cause:
        yield f"  Its cause, confirmed by {safe(feedback.by)}: {quoted(feedback.cause, length)}"
    elif feedback and feedback.first_was_right is False:
        yield f"  Its suspects were wrong, says {safe(feedback.by)}, and its cause is not known."
    else:
        yield "  Nobody confirmed its cause."
    if feedback and feedback.fix:
        yield f"  Its fix, says {safe(feedback.fix_by)}: {quoted(feedback.fix, length)}"
    changed = [
        f"{name} was {_value(old, length // 3)}, and is {_value(new, length // 3)}"
        for name, old, new in differences(then, now)
    ]
    yield f"  Differs: {'; '.join(changed)}." if changed else "  Nothing in the evidence differs."


def _shared(then: Fingerprint, now: Fingerprint, length: int) -> str:
    what = now.exception or (quoted(now.symptom, length) if now.symptom else "trouble")
    where = f" in {now.origin}" if now.origin == then.origin else ""
    is_same_kind = now.change_kind and now.change_kind == then.change_kind
    return f"also {what}{where}" + (f", after a {now.change_kind}" if is_same_kind else "")


def _value(text: str, length: int) -> str:
    return quoted(text, length) if text else "none"


def _data(record: Record, then: Fingerprint, now: Fingerprint) -> dict[str, Any]:
    feedback = record.feedback
    return {
        "incident_id": record.incident,
        "opened_at": iso(record.opened_at),
        "alike": _shared(then, now, _LONGEST_TEXT // 2),
        "cause": (feedback and feedback.cause) or None,
        "confirmed_by": feedback.by if feedback and feedback.cause else None,
        "fix": (feedback and feedback.fix) or None,
        "differences": [
            {"what": name, "then": old or None, "now": new or None}
            for name, old, new in differences(then, now)
        ],
    }
