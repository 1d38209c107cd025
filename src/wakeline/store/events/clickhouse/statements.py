"""A query and its values as a ClickHouse statement. Text travels in the server's parameters."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from wakeline.store.events.clickhouse.functions import json_text
from wakeline.store.events.clickhouse.translation import EVENTS, HOLE, JSON_TEXT, translate

# Times and positions differ from call to call. With them taken out, a translation can be kept.
_QUOTED_OR_NUMBERS = re.compile(
    r"'[^']*'|(?<=IN \()\d+(?:, \d+)*(?=\))|(?<![\w.$])(?<!\de[+-])\d\d+(?![\w.])", re.ASCII
)
# A server takes 1,000 parameters of 128 KiB each, and escaping can make a character six bytes.
_SINGLE_PARAMETERS, _CHARACTERS, _TEXTS_A_LIST = 400, 20_000, 100


class Statement:
    """`events` is the subquery that stands for the table of that name."""

    def __init__(self, sql: str, values: Sequence[Any], events: str) -> None:
        self.parameters: dict[str, str | list[str]] = {}
        self._values = [*values]
        self._events = events
        self._bound: dict[str, str] = {}
        self._list: list[str] = []
        self._numbers: dict[str, str] = {}
        pieces = _translated(_QUOTED_OR_NUMBERS.sub(self._take_out, sql))
        self.sql = "".join(
            self._fill(piece) if index % 2 else piece for index, piece in enumerate(pieces)
        )

    def _take_out(self, match: re.Match[str]) -> str:
        if (found := match[0]).startswith("'"):
            return found
        name = f"n{len(self._numbers)}"
        self._numbers[name] = _integer(int(found)) if found.isdigit() else found
        return f"${name}"

    def _fill(self, hole: str) -> str:
        if hole == EVENTS:
            return self._events
        if hole.startswith(JSON_TEXT):
            _, number, document = hole.split(" ", 2)
            steps = self._values[int(number) - 1].split("/")[1:]
            keys = [step.replace("~1", "/").replace("~0", "~") for step in steps]
            return json_text(document, keys, self._text)
        return self._numbers.get(hole) or self._value(self._values[int(hole) - 1])

    def _value(self, value: object) -> str:
        match value:
            case None:
                return "NULL"
            case bool():
                return str(value).lower()
            case int():
                return _integer(value)
            case float():
                return f"({value!r})"
            case str():
                return self._text(value)
            case list() | tuple():
                return f"[{', '.join(map(self._value, value))}]"
        raise TypeError(f"cannot bind a {type(value).__name__}")

    def _text(self, text: str) -> str:
        if len(text) > _CHARACTERS:
            pieces = (text[at : at + _CHARACTERS] for at in range(0, len(text), _CHARACTERS))
            return f"concat({', '.join(map(self._text, pieces))})"
        if text not in self._bound:
            self._bound[text] = self._parameter(text)
        return self._bound[text]

    def _parameter(self, text: str) -> str:
        if len(self.parameters) < _SINGLE_PARAMETERS:
            name = f"p{len(self.parameters)}"
            self.parameters[name] = text
            return f"{{{name}:String}}"
        is_full = len(text) + sum(map(len, self._list)) > _CHARACTERS
        if is_full or len(self._list) in (0, _TEXTS_A_LIST):
            self._list = self.parameters[f"p{len(self.parameters)}"] = []
        self._list.append(text)
        return f"{{p{len(self.parameters) - 1}:Array(String)}}[{len(self._list)}]"


@lru_cache(maxsize=1024)
def _translated(sql: str) -> tuple[str, ...]:
    """Text and the names of holes, in turns."""
    return tuple(translate(sql).split(HOLE))


def _integer(number: int) -> str:
    """A large literal would be unsigned, and unsigned numbers mix with no others."""
    return str(number) if 0 <= number < 2**32 or number >= 2**63 else f"toInt64({number})"
