"""The control store's tables. A change here needs a migration and a new REVISION."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    func,
)

REVISION = "0003"

metadata = MetaData()
# SQLite numbers rows by itself only in a column of exactly the type INTEGER.
Serial = BigInteger().with_variant(Integer, "sqlite")


def _with_long_keys(table: Table) -> None:
    """An entity's key can be too long for an index of Postgres, which is given its hash instead."""
    key = [func.md5(one) if one.name == "key" else one for one in table.primary_key]
    table.primary_key.ddl_if(dialect="sqlite")
    table.info["postgresql"] = key  # for `upsert`
    Index(f"{table.name}_once", *key, unique=True).ddl_if(dialect="postgresql")
    Index(f"{table.name}_by_key", table.c.key, postgresql_using="hash").ddl_if(dialect="postgresql")


counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", BigInteger, nullable=False),
)

catalog = Table(
    "catalog",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("scopes", JSON, nullable=False),
    Column("project", Text),
    Column("created_at", BigInteger, nullable=False),
    Column("last_used_at", BigInteger),
    Column("revoked_at", BigInteger),
    Column("old_digest", Text),
    Column("old_until", BigInteger),
    Column("old_last_used_at", BigInteger),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("at", BigInteger, nullable=False),
    Column("actor", Text, nullable=False),
    Column("actor_name", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("detail", Text, nullable=False),
    sqlite_autoincrement=True,
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    Column("source", Text, primary_key=True),
    Column("stream", BigInteger, nullable=False),
    Column("cursor", JSON),
    Column("position", BigInteger, nullable=False),
    Column("caught_up_at", BigInteger),
)

identities = Table(
    "identities",
    metadata,
    Column("source", Text, primary_key=True),
    Column("identity", BigInteger, primary_key=True),
    Column("seen_at", BigInteger, nullable=False),
    Index("identities_by_age", "source", "seen_at"),
    sqlite_with_rowid=False,
)

source_health = Table(
    "source_health",
    metadata,
    Column("source", Text, primary_key=True),
    Column("health", JSON, nullable=False),
)

# What each self-watch source has been told is wrong.
health_problems = Table(
    "troubles",
    metadata,
    Column("source", Text, primary_key=True),
    Column("part", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("alert_id", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("is_over", Boolean, nullable=False),
    Column("is_told", Boolean, nullable=False),
    Column("told_at", BigInteger, nullable=False),
)

sizes = Table(
    "sizes",
    metadata,
    Column("at", BigInteger, primary_key=True),
    Column("bytes", BigInteger, nullable=False),
)

# What has left each log, by trigger or agent, so that counters and budgets do not fall back.
pruned = Table(
    "pruned",
    metadata,
    Column("log", Text, primary_key=True),
    Column("owner", Text, primary_key=True),
    Column("rows", BigInteger, nullable=False),
    Column("cost_usd", Float, nullable=False),
)

trigger_progress = Table(
    "trigger_progress",
    metadata,
    Column("trigger", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
    Column("late_events", BigInteger, nullable=False),
    Column("turned_away", BigInteger, nullable=False),
    Column("clock", BigInteger, nullable=False),
    Column("era", Integer, nullable=False),
)

cooldowns = Table(
    "cooldowns",
    metadata,
    Column("trigger", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("since", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
_with_long_keys(cooldowns)

episodes = Table(
    "episodes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("trigger", Text, nullable=False),
    Column("project", Text, nullable=False),
    Column("opened_at", BigInteger, nullable=False),
    Column("resolved_at", BigInteger),
    Column("state", JSON, nullable=False),
    Index("episodes_by_age", "opened_at", "id"),
    Index("episodes_by_end", "resolved_at", "trigger"),
)

# The entities of each episode, and with no episode, those that wait out a trigger's `for`.
episode_entities = Table(
    "episode_entities",
    metadata,
    Column("trigger", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("episode", Text, primary_key=True),
    Column("joined_at", BigInteger, nullable=False),
    Column("state", JSON, nullable=False),
    Index("entities_by_episode", "episode", "trigger"),
)
_with_long_keys(episode_entities)

# What triggers have told of their alerts, until the project's grouper has acted on it.
alert_changes = Table(
    "alert_changes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("project", Text, nullable=False),
    Column("trigger", Text, nullable=False),
    Column("state", JSON, nullable=False),
    Index("alert_changes_by_project", "project", "id"),
    sqlite_autoincrement=True,
)

incidents = Table(
    "incidents",
    metadata,
    Column("id", Text, primary_key=True),
    Column("trigger", Text, nullable=False),
    Column("project", Text, nullable=False),
    Column("opened_at", BigInteger, nullable=False),
    Column("resolved_at", BigInteger),
    Column("state", JSON, nullable=False),
    # Postgres cannot look into JSON that has a NUL anywhere, so what is searched for is a column.
    Column("key", Text, nullable=False),
    Column("origin", Text, nullable=False),
    # The composer's, and not the grouper's:
    Column("explanation", JSON(none_as_null=True)),
    Column("explained_origin", Text),
    # For the Overview's figures, which read only their index:
    Column("acknowledged_at", BigInteger),  # the first time
    Column("firings", Integer),
    Column("wakes", Integer),
    Column("merged_into", Text),
    Index(
        "incidents_in_figures",
        *("opened_at", "project", "trigger", "merged_into"),
        *("acknowledged_at", "resolved_at", "firings", "wakes"),
    ),
    Index("incidents_by_age", "opened_at", "id"),
    Index("incidents_by_end", "resolved_at", "project"),
)

alerts = Table(
    "alerts",
    metadata,
    Column("incident", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("trigger", Text, nullable=False),
    Column("episode", Text, nullable=False, index=True),
    Column("key", Text, nullable=False),
    Column("service", Text, nullable=False),
    Column("joined_at", BigInteger, nullable=False),
    Column("state", JSON, nullable=False),
)

# With a confirmed cause or a fix (`teaches`), a row outlives its incident.
records = Table(
    "records",
    metadata,
    Column("incident", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("opened_at", BigInteger, nullable=False),
    Column("fingerprint", Text),
    Column("teaches", Boolean, nullable=False),
    Column("first_was_right", Boolean),
    Column("state", JSON, nullable=False),
    Index("records_by_fingerprint", "project", "fingerprint", "teaches", "opened_at"),
    Index("records_in_figures", "opened_at", "project", "first_was_right"),
)

# What events have shown of each project's services. It outlives the events.
service_maps = Table(
    "service_maps",
    metadata,
    Column("project", Text, primary_key=True),
    Column("state", JSON, nullable=False),
)

firings = Table(
    "firings",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("dispatch_id", Text, nullable=False, unique=True),
    Column("trigger", Text, nullable=False),
    Column("project", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("fired_at", BigInteger, nullable=False),
    Column("grounds", JSON, nullable=False),
    Column("incident", Text, index=True),
    Column("notice", Text),
    Column("body", LargeBinary),
    Column("episode", Text, index=True),
    Column("per", Text, nullable=False, server_default="firing"),
    Index("firings_by_trigger", "trigger", "id"),
    Index("firings_by_project", "project", "id"),
    Index("firings_in_figures", "fired_at", "project", "trigger", "per", "notice"),
    sqlite_autoincrement=True,
)
_no_body = firings.c.body.is_(None)
Index("firings_to_compose", firings.c.id, sqlite_where=_no_body, postgresql_where=_no_body)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("dispatch_id", ForeignKey("firings.dispatch_id", ondelete="CASCADE"), nullable=False),
    Column("subscription", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("endpoint", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("queued_at", BigInteger, nullable=False),
    Column("next_try_at", BigInteger),
    Column("delivered_at", BigInteger),
    Column("error", Text),
    UniqueConstraint("dispatch_id", "subscription"),
    Index("deliveries_by_subscription", "subscription", "id"),
    Index("deliveries_due", "subscription", "next_try_at"),
    sqlite_autoincrement=True,
)
_failing = deliveries.c.error.is_not(None)
Index("deliveries_failing", deliveries.c.id, sqlite_where=_failing, postgresql_where=_failing)

attempts = Table(
    "attempts",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("delivery", ForeignKey("deliveries.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("at", BigInteger, nullable=False),
    Column("took", BigInteger, nullable=False),
    Column("status", Integer),
    Column("reply", Text, nullable=False),
    Column("error", Text),
)

# A topic is an incident, or a schedule's firing. A row is pruned with the firing that began it.
slack_threads = Table(
    "slack_threads",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("channel_id", Text, nullable=False),
    Column("ts", Text, nullable=False),
    Column("dispatch_id", ForeignKey(firings.c.dispatch_id, ondelete="CASCADE"), index=True),
    Column("incident", Text, index=True),  # the one whose state its first message shows
    Column("shown", Text),  # a digest of that state
    # Set while that state may change, and raised by each change of the incident's record.
    Column("watch", Integer, index=True),
    Index("slack_threads_by_ts", "ts"),
)

# Presses and mentions, stored before Slack is told that they arrived. One that is done keeps only
# its id, so that it is known if it comes again.
slack_requests = Table(
    "slack_requests",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", BigInteger, nullable=False),
    Column("state", JSON(none_as_null=True)),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("run_id", Text, nullable=False, unique=True),
    Column("project", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("woken_by", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("labels", JSON, nullable=False),
    Column("trigger", Text),
    Column("dispatch_id", Text),
    Column("parent_run_id", Text),
    Column("question", Text),
    Column("status", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("queued_at", BigInteger, nullable=False),
    Column("next_try_at", BigInteger, index=True),
    Column("started_at", BigInteger, index=True),
    Column("finished_at", BigInteger),
    Column("interruptions", Integer, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("provider", Text),
    Column("model", Text),
    Column("prompt_hash", Text),
    Column("rounds", Integer, nullable=False),
    Column("tool_calls", Integer, nullable=False),
    Column("input_tokens", BigInteger, nullable=False),
    Column("output_tokens", BigInteger, nullable=False),
    Column("cost_usd", Float),
    Column("reason", Text),
    Column("error", Text),
    Column("finding", JSON(none_as_null=True)),
    Column("event_id", Text),
    # An agent runs once for a firing, whatever is sent twice and however handoffs are wired.
    UniqueConstraint("dispatch_id", "agent"),
    Index("runs_by_project", "project", "id"),
    Index("runs_by_agent", "agent", "id"),
    Index("runs_by_status", "status", "finished_at"),
    sqlite_autoincrement=True,
)

run_steps = Table(
    "run_steps",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("run_id", ForeignKey("runs.run_id", ondelete="CASCADE"), nullable=False, index=True),
    Column("at", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("tool", Text),
    Column("text", Text, nullable=False),
)

# The conversation of a run that has not ended, from which it goes on after a crash or an outage.
transcripts = Table(
    "transcripts",
    metadata,
    Column("run_id", ForeignKey("runs.run_id", ondelete="CASCADE"), primary_key=True),
    Column("json", LargeBinary, nullable=False),
)
