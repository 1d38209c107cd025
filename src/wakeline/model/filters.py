"""A test on one field of an event."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from wakeline.model.documents import parse_document
from wakeline.model.errors import Invalid
from wakeline.model.spec import Spec, lower_case
from wakeline.model.values import as_number, as_text

BUILT_IN_FIELDS = ("event_type", "source", "text", "key_value")
NUMERIC_OPS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_MAX_CHOICES = 100

Op = Literal["eq", "neq", "contains", "gt", "gte", "lt", "lte", "in"]


class Filter(Spec):
    """An event that lacks the field never matches, even for `neq`."""

    field: str = Field(
        min_length=1,
        description="A label, a dotted payload field, or event_type, source, text or key_value.",
    )
    op: Annotated[Op, BeforeValidator(lower_case)] = Field(
        description="`eq` and `neq` mind case; `contains` and `in` ignore it."
    )
    value: Any = Field(description="A list of 1 to 100 values for `in`, else one value.")

    @model_validator(mode="before")
    @classmethod
    def _list_from_text(cls, data: Any) -> Any:
        """A tool's schema has one type for the value, so a model sends a list as JSON text."""
        if isinstance(data, dict) and lower_case(data.get("op")) == "in":
            value = data.get("value")
            if isinstance(value, str) and value.lstrip().startswith("["):
                return data | {"value": parse_document(value).value}
        return data

    @model_validator(mode="after")
    def _value_suits_op(self) -> Self:
        values = self.value if self.op == "in" else [self.value]
        if not isinstance(values, list) or not 0 < len(values) <= _MAX_CHOICES:
            raise Invalid(f"`in` needs a list of 1 to {_MAX_CHOICES} values", field="value")
        if not all(isinstance(value, str | int | float) for value in values):
            raise Invalid("must be text, a number or true/false; lists need `in`", field="value")
        if self.op in NUMERIC_OPS and as_number(self.value) is None:
            raise Invalid(f"`{self.op}` needs a number, not {self.value!r}", field="value")
        return self

    def __str__(self) -> str:
        return f"{self.field} {self.op} {as_text(self.value)}"


class Exclusion(Filter):
    """Passes every event but those of these sources that match. Users cannot write one."""

    sources: tuple[str, ...]

    def __str__(self) -> str:
        return f"not {super().__str__()}"


def equal_to(selector: dict[str, str]) -> tuple[Filter, ...]:
    return tuple(Filter(field=name, op="eq", value=value) for name, value in selector.items())


def one_of(name: str, values: list[str]) -> tuple[Filter, ...]:
    """To narrow a read. It ignores case, and passes everything if the values are too many."""
    return (Filter(field=name, op="in", value=values),) if len(values) <= _MAX_CHOICES else ()
