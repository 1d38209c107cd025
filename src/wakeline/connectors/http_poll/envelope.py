"""Guesses at how a reply wraps its items: where they are, and where the next page is."""

import re
from collections.abc import Iterator
from typing import Any

from wakeline.connectors.http_poll.config import HttpPollConfig
from wakeline.connectors.http_poll.ordering import words
from wakeline.connectors.http_poll.paging import is_page_url

DEEPEST = 8

_LISTS = words("items data results result records value hits entries events rows edges nodes")
_BESIDE_THE_LIST = words("errors warnings links included facets columns")
# A token's field, in lower case, and the parameter that APIs with that field take it in.
_TOKEN_PARAMETERS = {
    "nextpagetoken": "pageToken",
    "next_page_token": "page_token",
    "nexttoken": "nextToken",
    "next_token": "next_token",
    "next_cursor": "cursor",
    "nextcursor": "cursor",
    "cursor": "cursor",
    "next_page": "page",
    "nextpage": "page",
    "next_offset": "offset",
    "after": "after",
    "continue": "continue",
}


def payload_key(reply: Any) -> str | None:
    """The list of objects that the reply is about; None if the reply is itself one reading."""
    if not isinstance(reply, dict):
        return None
    candidates = {}
    for name, value in _shallow_leaves(reply):
        if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value[:20]):
            continue
        last = name.rpartition(".")[2].lower()
        if last in _BESIDE_THE_LIST and len(reply) > 1:
            continue
        # An object with an id and a name or state is the item, and its lists are details.
        if "id" in reply and {"name", "status", "state"}.intersection(reply):
            continue
        has_readings = sum(not isinstance(inner, dict | list) for inner in reply.values()) > 1
        if value or last in _LISTS or not has_readings:
            candidates[name] = (last in _LISTS, len(value[0]) if value else 0, len(value))
    return max(candidates, key=candidates.__getitem__, default=None)


def paging(reply: Any, payload_key: str, config: HttpPollConfig) -> dict[str, str]:
    fields = [(name, value) for name, value in _shallow_leaves(reply) if name != payload_key]
    for name, value in fields:
        if "next" in words(name) and is_page_url(value):
            return {"next_page_field": name}
    for name, value in fields:
        last = name.rpartition(".")[2]
        if last == "endCursor" and config.body and "variables" in config.body:
            variable = re.search(r"after\s*:\s*\$(\w+)", str(config.body.get("query")))
            if variable:
                return {"next_page_field": name, "next_page_param": f"variables.{variable[1]}"}
        parameter = _TOKEN_PARAMETERS.get(last.lower())
        if parameter and value and type(value) in (str, int):
            parameter = "NextToken" if last == "NextToken" else parameter
            return {"next_page_field": name, "next_page_param": parameter}
    # On the only page the field is null. These names hold a URL as soon as there is a second.
    for name, value in fields:
        if value is None and words(name)[-2:] in (["next"], ["links", "next"], ["next", "url"]):
            return {"next_page_field": name}
    return {}


def says_there_is_more(reply: Any) -> bool:
    return any(
        value is True and {"more", "next", "truncated"}.intersection(words(name))
        for name, value in _shallow_leaves(reply)
    )


def _shallow_leaves(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """As `leaves`, with nulls, and only as deep as an envelope goes."""
    for key, inner in value.items() if isinstance(value, dict) else ():
        if not isinstance(inner, dict):
            yield prefix + key, inner
        elif prefix.count(".") < DEEPEST:
            yield from _shallow_leaves(inner, f"{prefix}{key}.")
