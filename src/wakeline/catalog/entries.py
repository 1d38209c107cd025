"""What the catalog holds: each spec after validation, with what Wakeline added to it."""

from functools import cached_property
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from wakeline.catalog.agent_specs import AgentSpec, Handoff, McpServerSpec, ProviderSpec, WiringSpec
from wakeline.catalog.secrets import SecretSpec, secrets_by_field
from wakeline.catalog.service_specs import ServiceSpec
from wakeline.catalog.specs import NO_CONDITIONS
from wakeline.connectors.base import Connector
from wakeline.connectors.registry import stored_connector
from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.firings import Recipient
from wakeline.model.outlines import Severity
from wakeline.model.runs import FINDINGS_SOURCE
from wakeline.model.secrets import MASK, mask_endpoint, origin_of
from wakeline.model.selection import SourceView
from wakeline.model.silences import SilenceSpec
from wakeline.model.slack import SLACK_CHANNELS
from wakeline.model.subscribers import channel_named_by, masked, secrets_in
from wakeline.model.times import parse_time
from wakeline.model.triggers import Per, TriggerSpec

STAMPS = {"created_at", "updated_at", "created_in", "changed_in"}
# What Wakeline keeps up by itself when something else changes.
_BOOKKEEPING = {
    *(*STAMPS, "paused_at", "resumed_at", "after", "began_at", "era", "held", "former_labels"),
    *("mapping", "relabelled", "old_ingest_key", "old_ingest_key_until", "awaits_triggers"),
}


class Entry(BaseModel):
    """Stored whole, as encrypted JSON. A new field needs a default, for entries stored earlier."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, defer_build=True)
    kind: ClassVar[str]

    name: str
    created_at: Micros = 0
    updated_at: Micros = 0
    # Versions of the catalog: that which made it, and that which last changed each setting.
    created_in: int = 0
    changed_in: dict[str, int] = {}

    @property
    def version(self) -> int:
        return max(self.changed_in.values(), default=self.created_in)

    @property
    def handle(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def shown_name(self) -> str:
        """In a diff and in the audit log."""
        return self.name

    @property
    def project_ids(self) -> list[str]:
        """The projects that it is an object of."""
        return []

    def secrets(self) -> list[str]:
        return []

    def secrets_by_field(self) -> dict[str, list[str]]:
        return {}

    def settings(self) -> dict[str, Any]:
        """What a user can set. Only names that a model declares: deeper ones are users' text."""
        settings: dict[str, Any] = self.model_dump(exclude=_BOOKKEEPING)
        config = settings.pop("config", {})
        settings |= settings.pop("spec", {})
        prefix = "config." if isinstance(self, Source) else ""
        return settings | {prefix + name: value for name, value in config.items()}

    def changes_since(self, earlier: "Entry") -> list[str]:
        """The names of the settings that differ."""
        old, new = earlier.settings(), self.settings()
        return sorted(name for name in old | new if old.get(name) != new.get(name))


class Project(Entry):
    kind = "project"

    id: str
    template: str
    goal: str | None = None
    paused: bool = False
    held: list[str] = []  # the handles of what its pause has paused


class Source(Entry):
    kind = "source"

    connector_name: str
    poll: str
    config: dict[str, Any] = Field(repr=False)  # secrets in the clear; show only `public_config`
    paused: bool
    projects: list[str]  # ids
    ingest_key: str
    mapping: int  # the version of its labels
    relabelled: bool  # whether stored events can have an older mapping
    paused_at: Micros = 0
    resumed_at: Micros = 0
    retention: str | None = None
    old_ingest_key: str | None = None  # the one before a rotation, which works for a while longer
    old_ingest_key_until: Micros = 0
    former_labels: dict[str, int] = {}  # each with the version of the catalog that removed it
    awaits_triggers: bool = False  # Wakeline made it, and no user has saved it since

    @cached_property
    def connector(self) -> Connector[Any]:
        return stored_connector(self.connector_name, self.name, self.config)

    @cached_property
    def view(self) -> SourceView:
        return self.connector.view(self.mapping if self.relabelled else 0)

    @property
    def project_ids(self) -> list[str]:
        return self.projects

    def secrets(self) -> list[str]:
        secrets: list[str] = self.connector.config.secrets()
        return secrets

    def secrets_by_field(self) -> dict[str, list[str]]:
        return secrets_by_field(self.connector.config, "config.")

    def ingest_paths(self, now: Micros) -> tuple[str, ...]:
        if self.old_ingest_key and now < self.old_ingest_key_until:
            return self.ingest_key, self.name, self.old_ingest_key
        return self.ingest_key, self.name

    @property
    def is_findings(self) -> bool:
        return self.name == FINDINGS_SOURCE

    @property
    def primary_label(self) -> str | None:
        return self.view.key_label


class DeletedSource(Entry):
    """What still holds for the events that a source has left. It is in no catalog document."""

    kind = "deleted_source"

    retention: str | None
    projects: dict[str, str]  # names, by id


class Trigger(Entry):
    kind = "trigger"

    spec: TriggerSpec  # its project is an id
    after: Position  # events up to here came before it was created or resumed
    began_at: Micros  # when that was
    era: int = 0  # its generation: rises with each edit after which it cannot follow its episodes

    @property
    def project_ids(self) -> list[str]:
        return [self.spec.project]


class Skill(Entry):
    kind = "skill"

    description: str
    body: str
    projects: list[str]  # ids; the first is its owner's

    @property
    def project_ids(self) -> list[str]:
        return self.projects


class DeclaredService(Entry):
    """Its name is its project's id and the service's name, as projects may have the same ones."""

    kind = "service"

    spec: ServiceSpec  # its project is an id

    @property
    def shown_name(self) -> str:
        return self.spec.name


class Subscription(Entry):
    """Its name is its id."""

    kind = "subscription"

    trigger: str | None
    project: str | None  # an id
    url: str = Field(repr=False)
    secret: str = Field(repr=False)
    made_by: str  # a caller's id
    public_only: bool = False
    resolved: bool = False  # whether it is told when an incident resolves
    per: Per = "firing"
    repeat: str | None = None  # by incident: the time between reminders
    # By incident, its conditions:
    min_severity: Severity = "info"
    services: list[str] = []
    owners: list[str] = []
    escalate_after: str | None = None
    escalate_if_agent_fails: bool = False

    def secrets(self) -> list[str]:
        return [self.secret, *secrets_in(self.url)]

    def secrets_by_field(self) -> dict[str, list[str]]:
        return {"secret": [self.secret]}

    @property
    def channel(self) -> str:
        return channel_named_by(self.url)

    @property
    def escalates(self) -> bool:
        """Whether it lets the agent go first."""
        return bool(self.escalate_after or self.escalate_if_agent_fails)

    @property
    def conditions(self) -> dict[str, Any]:
        """Those that are set."""
        return self.model_dump(include={*NO_CONDITIONS}, exclude_defaults=True)

    @property
    def target(self) -> str:
        return self.url.partition("://")[2]

    @property
    def recipient(self) -> Recipient:
        return Recipient(self.name, self.channel, masked(self.url))


class Silence(Entry):
    kind = "silence"

    spec: SilenceSpec  # with its name, author and start, and no duration

    @cached_property
    def starts(self) -> Micros:
        return parse_time(self.spec.starts)

    @cached_property
    def ends(self) -> Micros | None:
        return parse_time(self.spec.ends) if self.spec.ends else None

    def ends_if_active(self, at: Micros) -> Micros | None:
        if at < self.starts or (self.ends is not None and at >= self.ends):
            return None
        if self.spec.recurring is None:
            return self.ends
        stretch = self.spec.recurring.stretch_at(at)
        return min(stretch[1], self.ends or stretch[1]) if stretch else None


class _WithSecrets(Entry):
    config: dict[str, Any] = Field(repr=False)  # secrets in the clear; a project is an id

    @cached_property
    def spec(self) -> SecretSpec:
        raise NotImplementedError

    @property
    def project_ids(self) -> list[str]:
        return [self.config["project"]] if "project" in self.config else []

    def secrets(self) -> list[str]:
        return self.spec.secrets()

    def secrets_by_field(self) -> dict[str, list[str]]:
        return secrets_by_field(self.spec)


class Agent(_WithSecrets):
    kind = "agent"

    wiring: list[WiringSpec] = []  # more triggers, and handoffs that hold in other projects

    @cached_property
    def spec(self) -> AgentSpec:
        return AgentSpec.model_validate(self.config)

    @property
    def wakes(self) -> dict[str, bool]:
        """Its triggers, each with whether it is enabled."""
        own = {self.spec.trigger: bool(self.spec.enabled)} if self.spec.trigger else {}
        return own | {row.wake: row.enabled for row in self.wiring if row.wake}

    @property
    def is_woken_by_incidents(self) -> bool:
        return self.spec.per == "incident" and bool(self.spec.enabled)

    def handoffs(self, project: str | None = None) -> list[Handoff]:
        """Its own, and those wired in this project; in any, if it is None."""
        return self.spec.handoffs + [
            Handoff(verdict=row.verdict, agent=row.to, cooldown=row.cooldown)
            for row in self.wiring
            if row.verdict and row.to and project in (None, row.project)
        ]

    def lane(self, channel: str) -> Subscription:
        """Its place in the outbox for one of AGENT_CHANNELS: to be woken, or to report."""
        return Subscription(
            name=f"{channel}:{self.name}",
            trigger=None,
            project=None,
            url=f"{channel}://{self.name}",
            secret="",
            made_by=self.handle,
            per=self.spec.per,
        )

    @property
    def report_recipient(self) -> Recipient | None:
        url = self.spec.webhook_url
        return Recipient(self.lane("report").name, "report", mask_endpoint(url)) if url else None

    @property
    def slack_recipients(self) -> list[Recipient]:
        channel, webhook = self.spec.slack_channel, self.spec.slack_webhook
        places = {
            "slack_channel": channel and SLACK_CHANNELS + channel,
            "slack_webhook": webhook and f"{origin_of(webhook.get_secret_value())}/{MASK}",
        }
        return [Recipient(self.lane(way).name, way, to) for way, to in places.items() if to]


class McpServer(_WithSecrets):
    kind = "mcp_server"

    @cached_property
    def spec(self) -> McpServerSpec:
        return McpServerSpec.model_validate(self.config)


class Provider(_WithSecrets):
    """A model provider that was set through the API. It is in no catalog document."""

    kind = "provider"

    @cached_property
    def spec(self) -> ProviderSpec:
        return ProviderSpec.model_validate(self.config)


class Credential(Entry):
    """A secret of the server's that was set through the API. It is in no catalog document."""

    kind = "credential"

    value: str = Field(repr=False)

    def secrets(self) -> list[str]:
        return [self.value]

    def secrets_by_field(self) -> dict[str, list[str]]:
        return {"value": [self.value]}


class AllowList(Entry):
    """Who may do something, as set through the API. It is in no catalog document."""

    kind = "allow_list"

    ids: list[str]


class Upgrade(Entry):
    """A change of behaviour that a start has taken note of. It is in no catalog document."""

    kind = "upgrade"

    triggers: list[str]  # those that it concerned


SLACK_BOT_TOKEN, SLACK_APP_TOKEN = "slack_bot_token", "slack_app_token"  # credentials' names
SLACK_RESPONDERS = "slack_responders"  # an allow list's

KINDS: dict[str, type[Entry]] = {
    kind.kind: kind
    for kind in (
        *(Project, Source, Trigger, McpServer, Agent, Skill, DeclaredService),
        *(Subscription, Silence, Provider, Credential, AllowList, Upgrade, DeletedSource),
    )
}
