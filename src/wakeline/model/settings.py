"""How one server is set up."""

from dataclasses import dataclass, field
from pathlib import Path

from wakeline.model.durations import DAY, MINUTE, Micros
from wakeline.model.roles import Grant
from wakeline.model.secrets import embedded_secrets, endpoint_secrets
from wakeline.model.smtp import SmtpAccount

MIB = 2**20
# Files in the data directory.
SECRET_KEY_FILE = "secret_key"
OLD_SECRET_KEY_FILE = "old_secret_key"  # only during a rotation
ROOT_TOKEN_FILE = "root_token"

NEEDS_CLUSTER_EXTRA = "a cluster needs an extra: pip install 'wakeline[cluster]'"
NO_BACKUP = (
    "a cluster's data is in Postgres and ClickHouse, so back it up and restore it with their own "
    "tools: first Postgres, then ClickHouse"
)


@dataclass(frozen=True)
class AgentSettings:
    providers: tuple[dict[str, str], ...] = field(default=(), repr=False)  # as declared, with keys
    provider: str | None = None  # the default one's name
    model: str | None = None
    daily_cap: int = 50  # runs of each agent in 24 hours
    daily_tokens: int = 5_000_000  # of all agents in 24 hours
    concurrency: int = 3  # runs of each agent at once

    @property
    def default_provider(self) -> str | None:
        return self.provider or next((one["name"] for one in self.providers), None)


@dataclass(frozen=True)
class OidcSettings:
    issuer: str  # with no slash at its end
    client_id: str
    grants: tuple[Grant, ...]
    client_secret: str | None = field(default=None, repr=False)  # None for a public client
    groups_claim: str = "groups"
    scopes: tuple[str, ...] = ()  # unset: the usual ones that the provider offers
    recheck: Micros = 5 * MINUTE  # how long a person's groups are believed


@dataclass(frozen=True)
class Settings:
    data_dir: Path
    host: str = "127.0.0.1"
    port: int = 8787
    otlp_grpc_port: int | None = None  # None: no listener; 0: any free port
    root_token: str | None = field(default=None, repr=False)  # None turns auth off
    oidc: OidcSettings | None = None
    # Encrypts the catalog. Unset: the file `secret_key` in the data directory.
    secret_key: str | None = field(default=None, repr=False)
    old_secret_key: str | None = field(default=None, repr=False)  # the one that it replaces
    # Both, for a node of a cluster; or neither, for the stores in the data directory.
    events_url: str | None = field(default=None, repr=False)
    control_url: str | None = field(default=None, repr=False)
    allow_link_local: bool = False
    allow_private_subscribers: bool = False  # for subscriptions made with a project key
    memory_limit: int = 512 * MIB  # of the event store
    queue_bytes: int = 64 * MIB  # of request bodies that wait to be stored
    max_data_bytes: int | None = None
    free_disk_reserve: int = 256 * MIB
    history_age: Micros = 90 * DAY  # of firings, attempts, runs and the audit log
    history_rows: int = 100_000  # of each of those
    agents: AgentSettings = AgentSettings()
    slack_bot_token: str | None = field(default=None, repr=False)
    slack_app_token: str | None = field(default=None, repr=False)
    slack_responders: tuple[str, ...] = ()
    slack_api_url: str = "https://slack.com/api/"
    smtp: SmtpAccount | None = None
    public_url: str | None = None  # where people open the console
    heartbeat_url: str | None = field(default=None, repr=False)

    def secrets(self) -> list[str]:
        own = (self.root_token, self.secret_key, self.old_secret_key, self.slack_bot_token)
        return [
            *filter(None, [self.oidc.client_secret] if self.oidc else ()),
            *filter(None, (*own, self.slack_app_token)),
            *(self.smtp.secrets() if self.smtp else ()),
            *(endpoint_secrets(self.heartbeat_url) if self.heartbeat_url else ()),
            *embedded_secrets([*self.agents.providers, self.events_url, self.control_url]),
        ]
