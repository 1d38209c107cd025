"""What an event's payload and neighbours say of a failure: the exception, the query, the ids."""

import re
from collections.abc import Sequence
from typing import Any

from wakeline.briefing import vocabulary
from wakeline.briefing.evidence import Evidence
from wakeline.briefing.reading.readings import Readings
from wakeline.briefing.wording import safe
from wakeline.connectors.stack_traces import Thrown, is_frame, thrown_by, thrown_in
from wakeline.model.events import StoredEvent
from wakeline.model.paths import leaves
from wakeline.services.fields import payload_of

_STATEMENTS = ("db.query.text", "db.statement")
_ID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{16,32}\b")
_WITH_NEIGHBOURS = 4


def add_errors(failures: Sequence[Evidence], readings: Readings) -> None:
    """The weightiest come first, and for those a stack trace of many events is put together."""
    events = readings.events([one.positions[0] for one in failures], payloads=True)
    traced = {one.entity for one in readings.patterns if is_frame(one.text)} if events else set()
    for place, failure in enumerate(failures):
        if not (event := events.get(failure.positions[0])):
            continue
        failure.example, failure.thrown, failure.ids = event, thrown_of(event), _ids(event)
        is_whole = failure.thrown and failure.thrown.frame
        if not is_whole and failure.entity in traced and place < _WITH_NEIGHBOURS:
            later = [one for one in readings.neighbours(event) if one.position >= event.position]
            failure.thrown = thrown_in("\n".join(one.text for one in later)) or failure.thrown
        if failure.thrown:
            failure.title = safe(failure.thrown.type)


def thrown_of(event: StoredEvent) -> Thrown | None:
    """The event's own text is cut and on one line, so the payload is asked first."""
    payload = payload_of(event)
    for part in (*reversed(_list(payload.get("events"))), payload):
        attributes = part.get("attributes") if isinstance(part, dict) else None
        if isinstance(attributes, dict) and (thrown := thrown_by(attributes)):
            return thrown
    texts = [value for _, value in leaves(payload) if isinstance(value, str) and "\n" in value]
    texts = [*sorted(texts, key=len, reverse=True), event.labels.get("error", ""), event.text]
    return next(filter(None, map(thrown_in, texts)), None)


def statement_of(event: StoredEvent) -> str:
    attributes = payload_of(event).get("attributes")
    found = (attributes.get(name) for name in _STATEMENTS) if isinstance(attributes, dict) else ()
    return next((" ".join(one.split()) for one in found if isinstance(one, str)), "")


def _ids(event: StoredEvent) -> frozenset[str]:
    fields = dict(leaves(payload_of(event))) | event.labels
    given = (str(value) for name, value in fields.items() if vocabulary.is_per_request(name))
    return frozenset(filter(None, (*given, *_ID.findall(event.text))))


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
