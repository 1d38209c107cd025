"""Declaring one more label on a source."""

import re

from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Source
from wakeline.catalog.sources import put_source
from wakeline.catalog.specs import SourceSpec
from wakeline.operations.context import Call, Json


def label_for(field: str) -> Json:
    """A label that is named after the field that it reads."""
    return {"name": re.sub(r"\W", "_", field)[-128:], "field": field}


def with_entity_key(labels: list[Json], field: str) -> list[Json]:
    """The labels, with the one that reads `field` the primary. An empty field leaves none so."""
    labels = [label | {"primary": False} for label in labels]
    reader = next((label for label in labels if label.get("field") == field), None)
    if reader:
        reader |= {"primary": True, "type": "string"}
    elif field:
        labels.insert(0, label_for(field) | {"primary": True})
    return labels


async def label_field(call: Call, name: str, field: str, role: str) -> Json:
    """`role` is `string`, `number`, or `key` for the primary label. Stored events get it too."""
    call.caller.require("admin")

    def declare(draft: Draft) -> None:
        source = draft.get(Source, name)
        labels = source.config.get("labels", [])
        if role == "key":
            labels = with_entity_key(labels, field)
        else:
            labels = [*labels, label_for(field) | {"type": role}]
        config = source.config | {"labels": labels}
        spec = SourceSpec(
            name=name, connector=source.connector_name, poll=source.poll, config=config
        )
        put_source(draft, spec)

    await call.change(declare)
    return {"ok": True}
