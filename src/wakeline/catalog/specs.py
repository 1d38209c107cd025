"""Sources, subscriptions, projects and skills as the user declares them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, SecretStr, model_validator

from wakeline.catalog.service_specs import Titles
from wakeline.model.durations import MINUTE, Duration, PositiveDuration, parse_duration
from wakeline.model.errors import Invalid
from wakeline.model.outlines import Severity
from wakeline.model.spec import REPORTED, Name, Names, Spec, Title, lower_case, refuse_unknown_keys
from wakeline.model.subscribers import BY_INCIDENT, PAGERDUTY, channel_named_by
from wakeline.model.triggers import Per, Repeat

DEFAULT_PROJECT = "Default"
NO_PROJECT = "none"
EVERY = "*"
NEEDS_INCIDENTS = "needs `per: incident`, and a project in place of a trigger"
# A subscription's conditions, each as it is stored when it is not set.
NO_CONDITIONS: dict[str, Any] = {
    "min_severity": "info",
    "services": [],
    "owners": [],
    "escalate_after": None,
    "escalate_if_agent_fails": False,
}


class SourceSpec(Spec):
    ignored_keys = (*REPORTED, "type", "modes", "setup", "watched_by")

    name: Name = Field(description="Unique among sources.")
    connector: Annotated[str, BeforeValidator(lower_case)] = Field(
        description="How events get in, such as `webhook`."
    )
    poll: PositiveDuration | None = Field(
        None, description="Time between polls; 5s, or the connector's floor, if unset."
    )
    config: dict[str, Any] = Field({}, repr=False, description="The connector's settings.")
    paused: bool | None = Field(None, description="A paused source takes in nothing.")
    retention: PositiveDuration | None = Field(
        None, description="Events are deleted this long after they arrive; never if unset."
    )
    projects: Names = Field(
        [], description="Names or ids of projects, or `none`; Default if unset."
    )
    project: str | None = Field(None, description="One more project.")
    usual_triggers: bool = Field(
        False, description="Also add those of its connector's usual triggers that are not there."
    )
    ingest_key: str | None = Field(
        None,
        pattern=r"^[\w.~-]{1,128}$",
        description="The last part of the ingest URL. Read only when the source is created.",
    )


class SubscriptionSpec(Spec):
    trigger: str | None = Field(None, description="The trigger whose firings are sent.")
    project: str | None = Field(
        None,
        description="Or a project: all its triggers, later ones too. "
        "With neither: the key's project, or Default.",
    )
    per: Per | None = Field(
        None,
        description="`incident` wakes once for an outage, however many triggers fire; `firing` "
        "sends each firing. Unset: `firing` for a trigger, and for a named project's webhook or "
        "Slack channel without conditions; else `incident`.",
    )
    repeat: Repeat | None = Field(
        None,
        description="By incident: a reminder this often, at least 1m, until the incident is "
        "acknowledged. Unset or `never`: no reminder.",
    )
    url: str = Field(
        repr=False,
        description="A webhook's URL, `slack://channel/<id>`, `pagerduty://<key>`, "
        "`teams+<the workflow's URL>` or `mailto:<address>`.",
    )
    secret: SecretStr | None = Field(
        None, description="Signs the dispatches: `whsec_` and base64. Made for you if unset."
    )
    resolved: bool | None = Field(
        None,
        description="Also send a notice when an incident resolves. Unset: for all but a webhook.",
    )
    min_severity: Annotated[Severity, BeforeValidator(lower_case)] | None = Field(
        None, description="Only an incident that is at least this severe, or becomes so."
    )
    services: Titles = Field(
        [], description="Only an incident with an alert on, or its origin in, one of these."
    )
    owners: Titles = Field([], description="Or in a service that has one of these owners.")
    escalate_after: Duration | None = Field(
        None, description="Only if no person has acknowledged the incident within this time."
    )
    escalate_if_agent_fails: bool | None = Field(
        None, description="Only, or sooner, if the agent fails, is inconclusive or does not run."
    )

    @model_validator(mode="before")
    @classmethod
    def _has_no_misspelt_subject(cls, data: Any) -> Any:
        """Even at start-up, a misspelt `trigger` must not subscribe the URL to all of Default."""
        if isinstance(data, dict) and not (data.get("trigger") or data.get("project")):
            refuse_unknown_keys(data, cls.model_fields)
        return data

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.trigger and self.project:
            raise Invalid("give a trigger or a project, not both", field="trigger")
        if self.trigger and self.per == "incident":
            raise Invalid(
                "an incident spans triggers; name a project in place of the trigger, or neither",
                field="per",
            )
        if self.reminder and not self.is_by_incident:
            raise Invalid(
                "needs `per: incident`; by firing, set `repeat` on the trigger", field="repeat"
            )
        if self.reminder and parse_duration(self.reminder) < MINUTE:
            raise Invalid("must be at least 1m, or `never`", field="repeat")
        if (needy := next(iter(self._set_conditions), None)) and not self.is_by_incident:
            raise Invalid(NEEDS_INCIDENTS, field=needy)
        if channel_named_by(self.url) == PAGERDUTY and not self.is_by_incident:
            raise Invalid(f"PagerDuty {NEEDS_INCIDENTS}", field="url")
        return self

    @property
    def conditions(self) -> dict[str, Any]:
        """Those that are given, as they are stored. `*` and `0s` take one away."""
        given = self.model_dump(include={*NO_CONDITIONS}, exclude_defaults=True)
        void = [name for name in ("services", "owners") if EVERY in given.get(name, ())]
        if self.escalate_after and not parse_duration(self.escalate_after):
            void.append("escalate_after")
        return given | {name: NO_CONDITIONS[name] for name in void}

    @property
    def _set_conditions(self) -> list[str]:
        return [name for name, value in self.conditions.items() if value != NO_CONDITIONS[name]]

    @property
    def is_by_incident(self) -> bool:
        if self.per or self.trigger:
            return self.per == "incident"
        is_page = channel_named_by(self.url) in BY_INCIDENT
        return not self.project or is_page or bool(self.conditions)

    @property
    def reminder(self) -> str | None:
        return None if self.repeat == "never" else self.repeat


class ProjectObject(Spec):
    ignored_keys = (*REPORTED, "key", "missing")

    kind: Annotated[
        Literal["source", "trigger", "agent", "mcp_server", "skill"], BeforeValidator(lower_case)
    ]
    name: str


def _objects_out_of_params(data: Any) -> Any:
    """Tares shows a project's objects under `params`, and takes them back there."""
    if isinstance(data, dict) and isinstance(data.get("params"), dict):
        return {"objects": data["params"].get("objects")} | data
    return data


_OF_A_PROJECT = (
    *(*REPORTED, "id", "status", "last_error", "kind", "template_title"),
    *("sources", "triggers", "skills", "agents", "mcp_servers"),
)


class ProjectSpec(Spec):
    name: Title = Field(description="Unique among projects.")
    template: Annotated[str, BeforeValidator(lower_case)] = Field(
        "custom", description="`custom`, or `default` for the project Default."
    )
    goal: str | None = Field(None, max_length=200, description="What the project is for.")
    objects: list[ProjectObject] = Field([], description="What belongs to it, as kind and name.")
    params: dict[str, Any] = Field({}, repr=False, description="Only `objects` is read from it.")
    paused: bool | None = Field(None, description="A paused project's triggers judge nothing.")

    _unfold = model_validator(mode="before")(_objects_out_of_params)


class ProjectChange(BaseModel):
    """What is left out stays as it is. It is no Spec, as an empty goal or list means something."""

    name: Annotated[Title | None, BeforeValidator(lambda name: name or None)] = Field(
        None, description="A new name."
    )
    goal: str | None = Field(None, max_length=200, description="An empty one clears it.")
    objects: list[ProjectObject] | None = Field(None, description="All that belongs to it.")

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            refuse_unknown_keys(data, cls.model_fields, (*_OF_A_PROJECT, "template", "params"))
        return _objects_out_of_params(data)


class SkillSpec(Spec):
    ignored_keys = (*REPORTED, "size")

    description: str = Field(
        min_length=1, max_length=1024, description="When to use it. Agents choose by this line."
    )
    body: str = Field(min_length=1, max_length=65_536, description="The runbook, in Markdown.")
    used_by: Names = Field([], description="More projects that have it.")
    name: Name = Field(description="Unique among skills.")
    project: str | None = Field(None, description="A project's name or id; Default if unset.")
