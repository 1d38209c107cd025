"""Labels: the fields of a payload that name an entity or carry a number."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import re2
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from wakeline.model.errors import Invalid
from wakeline.model.paths import LONGEST_NAME
from wakeline.model.spec import Spec, lower_case
from wakeline.model.values import as_number, as_text

MAX_LABELS = 64
MAX_LABEL_LENGTH = 1024

_GROUP = re.compile(r"\$(\d)|\$\{(\w+)\}|\\(\d)|\\g<(\w+)>|\\")


def compile_pattern(pattern: str) -> Any:
    """A user's regex, in RE2: it runs in linear time, and DuckDB gives it the same meaning."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise Invalid(
            f"is not a valid regex ({reason}); look-around and back-references are not supported"
        ) from None


def _checked_pattern(pattern: str) -> str:
    compile_pattern(pattern)
    return pattern


Pattern = Annotated[str, Field(max_length=256), AfterValidator(_checked_pattern)]


class Label(Spec):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(description="Letters, digits and `_`.")
    field: str | None = Field(
        None, max_length=LONGEST_NAME, description="The payload field to read; dots reach inside."
    )
    const: str | None = Field(None, description="A fixed value, in place of `field`.")
    primary: bool = Field(False, description="Makes the value the event's key: its entity.")
    type: Annotated[Literal["string", "number"], BeforeValidator(lower_case)] = Field(
        "string", description="Triggers aggregate `number` labels."
    )
    pattern: Pattern | None = Field(None, description="A regex to replace in the value.")
    replace: str = Field("", description="The replacement; groups as `$1`, `${1}` or `\\1`.")
    map: dict[str, str] = Field({}, description="Exact value to new value, after the pattern.")

    @field_validator("name")
    @classmethod
    def _is_a_word(cls, name: str) -> str:
        if not re.fullmatch(r"\w{1,128}", name):
            raise Invalid(f"{name[:40]!r} may hold only letters, digits and _")
        return name

    @field_validator("const", mode="before")
    @classmethod
    def _spell_booleans(cls, value: object) -> object:
        return as_text(value) if isinstance(value, bool) else value

    @field_validator("map", mode="before")
    @classmethod
    def _spell_entries(cls, entries: object) -> object:
        if not isinstance(entries, dict):
            return entries
        return {as_text(key): as_text(value) for key, value in entries.items()}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.field is None) == (self.const is None):
            raise Invalid("give exactly one of field and const")
        if self.primary and self.type == "number":
            raise Invalid("a number cannot be the primary label", field="primary")
        if self.const is not None and (self.pattern or self.map):
            raise Invalid("pattern and map apply only to a label with a field", field="const")
        if self.const is not None and self.type == "number" and as_number(self.const) is None:
            raise Invalid(f"{self.const!r} is not a number", field="const")
        if self.pattern:
            self.rewrite()
        return self

    def rewrite(self) -> str:
        """`replace` in RE2's own syntax, where a group is `\\1`."""
        regex = compile_pattern(self.pattern or "")

        def group(match: re.Match[str]) -> str:
            name = next((name for name in match.groups() if name), None)
            if name is None:
                return r"\\"
            index = int(name) if name.isdecimal() else regex.groupindex.get(name)
            if index is None or index > min(regex.groups, 9):
                raise Invalid(f"the pattern has no group {name}", field="replace")
            return f"\\{index}"

        return _GROUP.sub(group, self.replace)

    @property
    def needs_match(self) -> bool:
        """A replacement that names a group extracts; with no match there is no label."""
        return any(any(match.groups()) for match in _GROUP.finditer(self.replace))

    @property
    def translations(self) -> dict[str, str]:
        """`map`, in which the keys True and False also stand for JSON's true and false."""
        booleans = {key.lower(): new for key, new in self.map.items() if key in ("True", "False")}
        return booleans | self.map

    def normaliser(self) -> Callable[[str], str | None]:
        """A function that applies the pattern, then the map."""
        regex = compile_pattern(self.pattern) if self.pattern else None
        rewrite = self.rewrite() if regex else ""
        # Python reads \0 as NUL and \12 as group twelve; RE2 reads one digit.
        rewrite = re.sub(r"\\(\d)|\\\\", lambda m: f"\\g<{m[1]}>" if m[1] else m[0], rewrite)
        needs_match, translations = self.needs_match, self.translations

        @lru_cache(maxsize=1024)
        def normalise(value: str) -> str | None:
            if regex:
                value, matches = regex.subn(rewrite, value)
                if needs_match and not matches:
                    return None
            return translations.get(value, value)

        return normalise


def _checked_labels(labels: list[Label]) -> list[Label]:
    names = [label.name for label in labels]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise Invalid(f"the label {repeated[0]!r} is declared twice")
    if sum(label.primary for label in labels) > 1:
        raise Invalid("only one label can be primary")
    return labels


Labels = Annotated[list[Label], Field(max_length=MAX_LABELS), AfterValidator(_checked_labels)]
