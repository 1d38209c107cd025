"""Which columns are pulled, and rows as records."""

import msgspec

from wakeline.connectors.base import Record
from wakeline.connectors.postgres.config import PostgresConfig
from wakeline.connectors.postgres.names import without_schema
from wakeline.connectors.postgres.queries import TOO_LARGE, Row
from wakeline.connectors.postgres.table import Column, Table
from wakeline.model.documents import Document, parse_document
from wakeline.model.errors import Invalid
from wakeline.model.events import Identity
from wakeline.model.paths import getter, readings
from wakeline.model.problems import Problems
from wakeline.model.templates import Template
from wakeline.model.times import parse_time
from wakeline.model.values import as_text, one_line

_TEXT_LENGTH = 300
_SUMMARY_COLUMNS = ("status", "state", "type", "name")


def columns_behind(field: str, table: Table) -> set[str]:
    """The columns that a label's or template's field, which may be dotted, can refer to."""
    return {chain[0] for chain in readings(field)} & table.columns.keys()


class RowReader:
    def __init__(self, config: PostgresConfig, table: Table, cursor: Column) -> None:
        self._template = Template(config.text_template) if config.text_template else None
        self.time: Column | None = None
        if config.time_column:
            self.time = table.column(config.time_column, "time_column")
        elif cursor.kind in ("timestamp", "timestamptz"):
            self.time = cursor
        self.selected = self._select(config, table, cursor)
        # Filters compare it letter for letter, so it is spelled as in the config.
        written = without_schema(config.table)
        self._name = written if written.lower() == table.name.lower() else table.name
        primary = next((label for label in config.labels if label.primary), None)
        self._key = getter(primary.field) if primary and primary.field else None
        self._default_key = primary.const if primary and primary.const else self._name

    def _select(self, config: PostgresConfig, table: Table, cursor: Column) -> list[str]:
        if not config.columns:
            return list(table.columns)
        wanted = {table.column(name, "columns").name for name in config.columns}
        wanted |= {cursor.name, (self.time or cursor).name}
        fields = [label.field for label in config.labels if label.field]
        for field in fields + (self._template.fields if self._template else []):
            wanted |= columns_behind(field, table)
        return [name for name in table.columns if name in wanted]

    def record(self, row: Row, identity: Identity, problems: Problems) -> Record:
        item = _document(row.payload, problems)
        if TOO_LARGE in row.payload:
            problems.note("left_out", "the long columns of a row of over 25 MiB")
        text = self._template.render(item.value) if self._template else None
        return Record(
            item=item,
            event_type=self._name,
            text=one_line(self._summary(item) if text is None else text, _TEXT_LENGTH),
            key=self._name,
            event_time=self._time(item, problems) if row.event_time is None else row.event_time,
            identity=identity,
        )

    def _summary(self, item: Document) -> str:
        key = self._key(item.value) if self._key else None
        words = [self._default_key if key in (None, "") else as_text(key)]
        for name in _SUMMARY_COLUMNS:
            if item.value.get(name) is not None:
                words.append(f"{name}={as_text(item.value[name])}")
        return " ".join(words)

    def _time(self, item: Document, problems: Problems) -> int | None:
        """From a column of text or epoch numbers. One of a time type gets here only if absurd."""
        if self.time is None or (value := item.value.get(self.time.name)) in (None, ""):
            return None
        try:
            return parse_time(value, self.time.name)
        except Invalid as error:
            problems.note("unreadable_time", str(error))
            return None


def _document(payload: str, problems: Problems) -> Document:
    """A row past the limits of JSON must not stop the rows behind it, so it is kept as text."""
    try:
        return parse_document(payload).items()[0]
    except Invalid as error:
        problems.note("refused_body", f"{error}, so it is stored as text: {payload[:200]}")
    try:
        columns = msgspec.json.decode(payload, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, RecursionError):
        return Document.of({"row": payload})
    kept = {name: _column(raw) for name, raw in columns.items()}
    return parse_document(msgspec.json.encode(kept).decode())


def _column(raw: msgspec.Raw) -> msgspec.Raw | str:
    text = str(raw, "utf-8")
    try:
        parse_document(f'{{"value": {text}}}').items()
    except Invalid:
        return text
    return raw
