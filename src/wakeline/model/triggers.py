"""A trigger as the user declares it."""

import re
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from wakeline.model.durations import MINUTE, Duration, PositiveDuration, parse_duration
from wakeline.model.errors import Invalid
from wakeline.model.filters import Filter
from wakeline.model.spec import Name, Spec, lower_case
from wakeline.model.values import as_number

DEFAULT_BUDGET = 16_000
Budget = Annotated[int, Field(ge=1_000, le=200_000)]
Aggregate = Literal["count", "sum", "avg", "min", "max", "any"]


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_listed)]


class Predicate(NamedTuple):
    op: str
    threshold: float

    @classmethod
    def parse(cls, text: str) -> "Predicate":
        match = re.fullmatch(r"(>=|<=|==|>|<)(.*)", text.strip())
        threshold = as_number(match[2]) if match else None
        if not match or threshold is None:
            raise Invalid(f"{text[:40]!r} must be >, >=, <, <= or == and a number, such as '> 0'")
        return cls(match[1], threshold)


class Condition(Spec):
    """A threshold over a window of events, or with `every`, a schedule."""

    aggregate: Annotated[Aggregate, BeforeValidator(lower_case)] | None = Field(
        None, description="`any` is the same as `max`."
    )
    field: str | None = Field(
        None, description="A number label or a dotted payload field. `count` needs none."
    )
    predicate: str | None = Field(None, description="`>`, `>=`, `<`, `<=` or `==`, and a number.")
    window: PositiveDuration | None = Field(None, description="How much event time is judged.")
    group_by: Names = Field(["key_value"], description="The fields that tell entities apart.")
    every: Duration | None = Field(None, description="Fire on a schedule: 1m or longer.")
    summary_by: Names = Field([], max_length=5, description="Labels that a schedule counts by.")

    @field_validator("predicate")
    @classmethod
    def _parses(cls, text: str) -> str:
        Predicate.parse(text)
        return text

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.every:
            if self.aggregate or self.predicate:
                raise Invalid("give either every, or aggregate and predicate", field="every")
            if parse_duration(self.every) < MINUTE:
                raise Invalid("must be 1m or longer", field="every")
            return self
        for name in ("aggregate", "predicate", "window"):
            if getattr(self, name) is None:
                raise Invalid("is required, unless `every` makes this a schedule", field=name)
        if self.aggregate != "count" and not self.field:
            raise Invalid(f"{self.aggregate} needs the name of a number label", field="field")
        return self

    def __str__(self) -> str:
        if self.every:
            return f"every {self.every}"
        subject = "count" if self.aggregate == "count" else f"{self.aggregate}({self.field})"
        return f"{subject} {self.predicate} over {self.window}"


class Emit(Spec):
    model_config = ConfigDict(extra="allow")

    kind: str | None = Field(
        None, description="The dispatch's `kind`; the trigger's name if unset."
    )
    context_window: PositiveDuration = Field("15m", description="How far back the briefing looks.")
    context_sources: Names = Field(
        [], description="More sources for the briefing. They never fire the trigger."
    )
    budget: Budget = Field(DEFAULT_BUDGET, description="The briefing's size, in characters.")


class TriggerSpec(Spec):
    name: Name = Field(description="Unique among triggers.")
    sources: Names = Field(min_length=1, description="The sources to watch.")
    filters: list[Filter] = Field([], description="An event counts only if all of these hold.")
    key_field: str = Field("", description="The label that names the entity in summaries.")
    condition: Condition = Field(description="When to fire.")
    emit: Emit = Field(default_factory=Emit, description="What the dispatch holds.")
    cooldown: Duration = Field("5m", description="The least time between firings for one entity.")
    lateness: PositiveDuration | None = Field(
        None,
        description="How old an event may be on arrival and still count. By default the largest "
        "of the window, two polls and 15m.",
    )
    paused: bool = Field(False, description="A paused trigger judges nothing.")
    project: str = Field("", description="A project's name or id; Default if unset.")
    description: str = Field("", max_length=160, description="One line for people.")
