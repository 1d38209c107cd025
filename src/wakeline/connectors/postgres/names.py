"""Names as users write them: as Postgres lists them, or as they would in SQL."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from wakeline.model.errors import Invalid

_QUOTED_OR_NOT = re.compile(r'"((?:[^"]|"")+)"|[^"]+')


def folded(name: str) -> str:
    """As SQL reads it: quoted parts as they are, and the rest in lower case."""
    return _QUOTED_OR_NOT.sub(
        lambda part: part[1].replace('""', '"') if part[1] else part[0].lower(), name.strip()
    )


def without_schema(table: str) -> str:
    last = split(table, ".")[-1]
    return folded(last) if last.startswith('"') else last


def split(text: str, separator: str) -> list[str]:
    """Cut at each separator that is outside double quotes."""
    parts = re.findall(rf'(?:"[^"]*"|[^{separator}])+', text)
    return [part.strip() for part in parts if part.strip()] or [text]


def _checked(name: str) -> str:
    if not name.strip():
        raise Invalid("must not be empty")
    if len(name) > 300 or re.search("[\0\ud800-\udfff]", name):
        raise Invalid("is not a name that Postgres allows")
    return name


def _as_list(names: object) -> object:
    if isinstance(names, str):
        return [] if names.strip(", ") in ("", "*") else split(names, ",")
    return names


SqlName = Annotated[str, AfterValidator(_checked)]
SqlNames = Annotated[list[SqlName], BeforeValidator(_as_list)]
