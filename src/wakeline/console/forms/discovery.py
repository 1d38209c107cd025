"""What Discover found, kept in a source's form from one step to the next."""

from typing import Self

import msgspec

from wakeline.console.forms.form import Form
from wakeline.console.visit import Visit
from wakeline.model.errors import Invalid
from wakeline.model.secrets import MASK
from wakeline.model.values import as_text
from wakeline.operations import connectors
from wakeline.operations.context import Json
from wakeline.operations.labels import with_entity_key

# What the page lays out itself; the rest of a reply is shown as JSON.
_LAID_OUT = (
    *("connector", "summary", "tables", "columns", "fields", "warnings", "per_poll"),
    *("proposed_config", "suggested_key", "sample_fields", "sample_item"),
)


class Found(msgspec.Struct):
    summary: str = ""
    tables: list[str] = []
    fields: dict[str, str] = {}  # each with its type, or an example
    are_columns: bool = False
    reply: object = None
    proposed: dict[str, object] = {}  # the settings that it filled in

    @classmethod
    def carried_by(cls, visit: Visit) -> Self:
        try:
            return msgspec.json.decode(visit.field("found") or "{}", type=cls)
        except msgspec.DecodeError:
            raise Invalid("the form is damaged; reload its page") from None

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()

    async def discover(self, visit: Visit, form: Form, connector: str) -> "Found":
        """Ask the other side, and fill in what the user has left blank."""
        config, table = form["config"], visit.field("table")
        typed = config.data()
        withdrawn = [k for k, value in self.proposed.items() if table or typed.get(k) == value]
        for key in config.parts.keys() & {*withdrawn, *(["columns"] if table else [])}:
            config[key].fill(None)
        if table:
            if form["name"].text in ("", _bare(config["table"].text)):
                form["name"].fill(_bare(table))
            config["table"].fill(table)
        request = connectors.DiscoverRequest(connector=connector, config=config.data())
        reply = await connectors.discover(visit.call, request)
        filled = []
        for key, value in reply.get("proposed_config", {}).items():
            if key in config.parts and config[key].is_blank and MASK not in as_text(value):
                config[key].fill(value)
                filled.append(key)
        if "labels" in filled and reply.get("suggested_key"):
            key_field = _field_of(reply["suggested_key"], reply["proposed_config"]["labels"])
            choose_entity_key(form, key_field)
        rest = {key: value for key, value in reply.items() if key not in _LAID_OUT}
        return Found(
            summary=reply.get("summary", ""),
            tables=reply.get("tables", self.tables),
            fields={one["name"]: one["type"] for one in reply.get("columns", ())}
            or {one["name"]: as_text(one["example"])[:80] for one in reply.get("fields", ())},
            are_columns="columns" in reply,
            reply=rest.get("sample_reply", rest) or None,
            proposed={key: value for key, value in config.data().items() if key in filled},
        )


def entity_key(form: Form) -> str:
    """The field that the primary label reads."""
    rows = form["config"]["labels"].rows
    return next((row["field"].text for row in rows if row["primary"].text), "")


def choose_entity_key(form: Form, field: str) -> None:
    labels = form["config"]["labels"]
    labels.fill(with_entity_key([row.data() for row in labels.rows], field))


def _bare(table: str) -> str:
    return table.rpartition(".")[2].strip('"')


def _field_of(name: str, labels: list[Json]) -> str:
    return next((label.get("field", name) for label in labels if label["name"] == name), name)
