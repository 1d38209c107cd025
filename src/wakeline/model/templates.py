"""`text_template`: Python's format syntax over a payload, without its reach into objects."""

import re
from collections.abc import Callable
from string import Formatter
from typing import Annotated, Any

from pydantic import AfterValidator

from wakeline.model.errors import Invalid
from wakeline.model.events import MAX_TEXT_LENGTH
from wakeline.model.paths import MISSING, getter
from wakeline.model.values import as_number, as_text, plain_number

_LONGEST = 10_000
_INDEX = re.compile(r"\[([^\]]*)\]")
_UNSAFE_FORMAT = re.compile(r"\d{4}|\{")  # a huge width, or one taken from the payload


class Template:
    """`{a}`, `{a.b}`, `{a[b]}`, `{v:.1f}` and `{{`. A value is never expanded again."""

    def __init__(self, source: str) -> None:
        if len(source) > _LONGEST:
            raise Invalid(f"is longer than {_LONGEST:,} characters")
        self.fields: list[str] = []
        self._parts: list[tuple[str, Callable[[dict[str, Any]], Any] | None, str]] = []
        try:
            pieces = list(Formatter().parse(source))
        except ValueError as error:
            raise Invalid(f"{error}; write a literal brace twice, as {{{{ or }}}}") from None
        for literal, name, spec, _ in pieces:
            if name is None:
                self._parts.append((literal, None, ""))
                continue
            if not name.strip():
                raise Invalid("has empty braces; name a field in them, such as {status}")
            if _UNSAFE_FORMAT.search(spec or ""):
                raise Invalid(f"the format of {{{name}}} must be fixed, and under 1000 wide")
            if spec and spec.endswith("c"):  # it can make half a character, which is no text
                raise Invalid(f"the format of {{{name}}} cannot be `c`")
            self.fields.append(_INDEX.sub(r".\1", name.strip()))
            self._parts.append((literal, getter(self.fields[-1], MISSING), spec or ""))

    def render(self, item: dict[str, Any]) -> str | None:
        """None if the item lacks one of the fields."""
        text = ""
        for literal, get, spec in self._parts:
            text += literal
            if get is not None:
                value = get(item)
                if value is MISSING:
                    return None
                if len(text) <= MAX_TEXT_LENGTH:  # the rest would be cut, and can be huge
                    text += _formatted(value, spec) if spec else as_text(value)
        return text


def _formatted(value: object, spec: str) -> str:
    number = as_number(value)
    for candidate in (value, None if number is None else plain_number(number)):
        try:
            return format(candidate, spec)
        except (ValueError, TypeError, OverflowError):
            continue
    return as_text(value)


def _checked(source: str) -> str:
    Template(source)
    return source


TemplateText = Annotated[str, AfterValidator(_checked)]
