"""Lines of a log as records, for the connectors that read logs."""

import re
from contextlib import suppress
from typing import Any

from pydantic import Field

from wakeline.connectors import conventions as names
from wakeline.connectors.base import ConnectorConfig, Record
from wakeline.connectors.stack_traces import thrown_in
from wakeline.model.documents import Document, parse_items
from wakeline.model.durations import SECOND
from wakeline.model.errors import Invalid
from wakeline.model.events import Identity
from wakeline.model.labels import MAX_LABEL_LENGTH, Pattern, compile_pattern
from wakeline.model.values import one_line, without_colours

LINE_LABELS = (*names.ENTITY_LABELS, names.LEVEL, names.TRACE_ID)
FIRST_LOOK_BACK = 30 * SECOND

_TEXT_LENGTH = 300
_SCANNED = 1000
_LEVEL = re.compile(
    r"\b(?i:level|lvl|severity)=\"?(\w+)"
    r"|\[((?i:trace|debug|info|notice|warn|warning|error|crit|fatal|emerg))\]"
    r"|\b(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL|PANIC)\b"
)
_REQUEST = re.compile(
    r"\b(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) /[^\s\"]*+(?: HTTP/[\d.]+)?\"?(?: ([1-5]\d\d)\b)?"
)
_LEVEL_FIELDS = ("level", "severity", "levelname", "lvl", "log.level", "detected_level")
_TRACE_FIELDS = ("trace_id", "traceId", "traceID", "trace.id")
# As pino and bunyan write them.
_NUMBERED_LEVELS = {10: "debug", 20: "debug", 30: "info", 40: "warn", 50: "error", 60: "fatal"}


class LineConfig(ConnectorConfig):
    match: Pattern | None = Field(
        None, description="Keep only the lines in which this regex is found, ignoring case."
    )
    drop: Pattern | None = Field(
        None, description="Leave out the lines in which this regex is found, ignoring case."
    )
    key: str | None = Field(
        None, description="The entity of every line, in place of the service that wrote it."
    )


class LineReader:
    def __init__(self, config: LineConfig, label_pattern: str | None = None) -> None:
        self._key = config.key
        self._match = compile_pattern(f"(?i){config.match}") if config.match else None
        self._drop = compile_pattern(f"(?i){config.drop}") if config.drop else None
        self._groups = compile_pattern(label_pattern) if label_pattern else None

    def keeps(self, line: str) -> bool:
        if not line.strip() or (self._match and not self._match.search(line)):
            return False
        return not (self._drop and self._drop.search(line))

    def record(
        self, line: str, nanoseconds: int, stream: dict[str, str], identity: Identity
    ) -> Record:
        """`stream` says where the line comes from, and wins over what the line itself says."""
        text = without_colours(line).strip().removeprefix("\ufeff")
        fields = _json_fields(text) or _text_fields(text[:_SCANNED])
        if self._groups and (found := self._groups.search(text)):
            fields |= {name: value for name, value in found.groupdict().items() if value}
        fields |= stream | {"raw_line": line}
        labels = names.entity_labels(stream)
        if level := next(filter(None, map(_level, map(fields.get, _LEVEL_FIELDS))), None):
            labels[names.LEVEL] = level
        trace = next(filter(None, map(fields.get, _TRACE_FIELDS)), None)
        if isinstance(trace, str):
            labels[names.TRACE_ID] = trace.lower()[:MAX_LABEL_LENGTH]
        key = self._key or names.key_of(stream)
        text = _shortened(text)
        return Record(Document.of(fields), "log", text, key, nanoseconds // 1000, identity, labels)


def _shortened(text: str) -> str:
    """Python writes the exception last, and it is what a reader needs most."""
    is_cut = len(text) > _TEXT_LENGTH and "Traceback (most recent call last)" in text
    if not (is_cut and (thrown := thrown_in(text.replace("\\n", "\n").replace('\\"', '"')))):
        return one_line(text, _TEXT_LENGTH)
    ending = one_line(thrown.title, _TEXT_LENGTH // 2)
    return f"{one_line(text, _TEXT_LENGTH - len(ending) - 1)} {ending}"


def _json_fields(text: str) -> dict[str, Any]:
    if text.startswith("{"):
        with suppress(Invalid):
            return dict(parse_items(text)[0].value)
    return {}


def _text_fields(text: str) -> dict[str, Any]:
    fields = {}
    if level := _LEVEL.search(text):
        fields["level"] = level[1] or level[2] or level[3]
    if request := _REQUEST.search(text):
        fields["http_method"] = request[1]
        if request[2]:
            fields["http_status"] = request[2]
    return fields


def _level(value: object) -> str | None:
    if isinstance(value, int):
        return _NUMBERED_LEVELS.get(value)
    return names.level_of(value) if isinstance(value, str) else None
