"""Sources, subscriptions and projects as the user declares them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from wakeline.model.durations import PositiveDuration
from wakeline.model.errors import Invalid
from wakeline.model.spec import Name, Spec, lower_case
from wakeline.model.triggers import Names

DEFAULT_PROJECT = "Default"


class SourceSpec(Spec):
    name: Name = Field(description="Unique among sources.")
    connector: Annotated[str, BeforeValidator(lower_case)] = Field(
        description="How events get in, such as `webhook`."
    )
    poll: PositiveDuration | None = Field(
        None, description="Time between polls; 5s, or the connector's floor, if unset."
    )
    config: dict[str, Any] = Field({}, repr=False, description="The connector's settings.")
    paused: bool | None = Field(None, description="A paused source takes in nothing.")
    projects: Names = Field([], description="Names or ids of projects; Default if unset.")
    project: str | None = Field(None, description="One more project.")
    ingest_key: str | None = Field(
        None,
        pattern=r"^[\w.~-]{1,128}$",
        description="The last part of the ingest URL. Read only when the source is created.",
    )


class SubscriptionSpec(Spec):
    trigger: str | None = Field(None, description="The trigger whose firings are sent.")
    project: str | None = Field(None, description="Or a project: all its triggers, later ones too.")
    url: str = Field(repr=False, description="Where each dispatch is posted.")
    secret: SecretStr | None = Field(
        None, description="Signs the dispatches: `whsec_` and base64. Made for you if unset."
    )

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if (self.trigger is None) == (self.project is None):
            raise Invalid("give exactly one of trigger and project", field="trigger")
        return self


class ProjectObject(Spec):
    kind: Literal["source", "trigger"]
    name: str


class ProjectSpec(Spec):
    name: Name = Field(description="Unique among projects.")
    template: str = Field("custom", description="`custom`, or `default` for the project Default.")
    goal: str | None = Field(None, max_length=200, description="What the project is for.")
    objects: list[ProjectObject] = Field([], description="What belongs to it, as kind and name.")
