"""Which of a source's fields tell of calls."""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from wakeline.connectors import conventions as names
from wakeline.model.events import StoredEvent
from wakeline.model.paths import leaves
from wakeline.model.selection import SourceView
from wakeline.store.events.calls import SpanFields

# These match a field's name as `snake_case` gives it.
CALLER = re.compile(r"^(?:caller|called_by|(?:caller|client|parent|source)_(?:service|workload))$")
CALLEE = re.compile(
    r"^(?:callee|dependency|(?:callee|peer|target|destination)_(?:service|workload))$"
)
TRACE = re.compile(r"(?:^|_)trace_?id$")
SPAN = re.compile(r"^span_?id$")
PARENT = re.compile(r"^parent_?(?:span)?_?id$")
# Go's loggers write it in a field `caller`, and in a stack trace it looks like a host and a port.
PLACE_IN_CODE = re.compile(r"\.(?:go|py|java|kt|rb|rs|js|ts|cs|cc|cpp|c|php|scala|exs?):\d+")

KEY = "key_value"
_LONGEST_PAYLOAD = 100_000


class CallFields(NamedTuple):
    spans: SpanFields | None
    pair: tuple[str, str] | None  # the caller's field and the callee's


def call_fields(view: SourceView, examples: Iterable[StoredEvent]) -> CallFields:
    """From the source's labels, and the fields of some of its events."""
    fields = dict.fromkeys(view.types)
    for event in examples:
        fields |= dict.fromkeys(event.labels)
        fields |= dict.fromkeys(name for name, _ in leaves(payload_of(event)))
    caller, callee, trace, span, parent = (
        next((name for name in fields if regex.search(snake_case(name))), None)
        for regex in (CALLER, CALLEE, TRACE, SPAN, PARENT)
    )
    # A source may be keyed by something else, such as a tenant, and still name the service.
    service = names.SERVICE if view.key_label != names.SERVICE and names.SERVICE in fields else KEY
    pair = (caller or service, callee or service) if caller or callee else None
    if not span or not parent:
        return CallFields(None, pair)
    peer, took = (name if name in fields else None for name in (names.PEER, names.DURATION_MS))
    return CallFields(SpanFields(service, span, parent, trace, peer, took), pair)


def is_otlp(view: SourceView) -> bool:
    return names.PARENT_SPAN_ID in view.own


def payload_of(event: StoredEvent) -> dict[str, object]:
    text = event.payload or ""
    parsed = json.loads(text) if 0 < len(text) <= _LONGEST_PAYLOAD else None
    return parsed if isinstance(parsed, dict) else {}


def snake_case(name: str) -> str:
    """`spanId` and `span.id` as `span_id`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).lower().strip("_")
