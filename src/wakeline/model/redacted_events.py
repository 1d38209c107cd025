"""An event, or a payload, with its credentials hidden and its structure as it was."""

import json
import re
from typing import Any

import msgspec

from wakeline.model.events import StoredEvent
from wakeline.model.redaction import REDACTED, is_within_secret, redact

# JSON leaves these as they are, though they can break a line or hide text from a person.
UNSEEN = re.compile("[\x7f-\x9f\u200b\u2028-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]")


def redacted_event(event: StoredEvent) -> StoredEvent:
    labels = {name: redacted_payload(value, name) for name, value in event.labels.items()}
    keys = (labels[name] for name, value in event.labels.items() if value == event.key)
    payload = event.payload
    return msgspec.structs.replace(
        event,
        key=REDACTED if REDACTED in keys else redacted_text(event.key),
        event_type=redacted_text(event.event_type),
        text=redacted_text(event.text),
        labels=labels,
        payload=payload and msgspec.json.encode(redacted_payload(parse_exactly(payload))).decode(),
    )


def parse_exactly(payload: str) -> Any:
    """Numbers stay as they were written, so encoding gives back every digit."""
    return json.loads(payload, parse_int=msgspec.Raw, parse_float=msgspec.Raw)


def redacted_payload(value: Any, name: str = "") -> Any:
    """Another system's data, in which a field's name can also mark it as a credential."""
    if not (value is None or isinstance(value, bool)) and is_within_secret(name):
        return REDACTED
    if isinstance(value, list):
        return [redacted_payload(inner) for inner in value]
    if not isinstance(value, dict):
        return redacted_text(value) if isinstance(value, str) else value
    # Environments, headers and OTLP attributes are lists of a name and a value.
    names = [inner for key, inner in value.items() if key.lower() in ("name", "key")]
    pair_name = names[0] if names and isinstance(names[0], str) else ""
    return {
        redacted_text(key): redacted_payload(inner, pair_name if key.lower() == "value" else key)
        for key, inner in value.items()
    }


def redacted_text(text: str) -> str:
    # An unseen character must not split a secret's name in two.
    joined = UNSEEN.sub("", text)
    hidden = redact(joined)
    return text if hidden == joined else hidden
