"""`wakeline migrate`."""

from wakeline.cli import output
from wakeline.cli.cluster import ControlUrlOption, EventsUrlOption, with_cluster
from wakeline.cli.environment import DEFAULT_DATA_DIR, DataDirOption
from wakeline.cli.transfers import progress
from wakeline.cli.up import offline_settings
from wakeline.model.clock import Clock
from wakeline.model.errors import CannotStart, Invalid
from wakeline.model.settings import NEEDS_CLUSTER_EXTRA, ROOT_TOKEN_FILE


def migrate(
    data_dir: DataDirOption = DEFAULT_DATA_DIR,
    events_url: EventsUrlOption = None,
    control_url: ControlUrlOption = None,
) -> None:
    """Copy a stopped server's data directory into an empty cluster. Run it again to resume."""
    settings = with_cluster(offline_settings(data_dir), events_url, control_url)
    if not settings.control_url:
        raise Invalid("name the cluster with --events-url and --control-url")
    try:
        from wakeline.cluster import migration
    except ModuleNotFoundError:
        raise CannotStart(NEEDS_CLUSTER_EXTRA) from None
    with progress("Migrating") as show:
        moved = migration.migrate(settings, Clock().now(), show)
    counts = {f"events of {source}": count for source, count in moved.events.items()} | moved.rows
    output.table(["MOVED AND COUNTED", "ROWS"], [(k, f"{n:,}") for k, n in counts.items() if n])
    output.say("Now start the nodes, with the same URLs and WAKELINE_SECRET_KEY.")
    if (token := settings.data_dir / ROOT_TOKEN_FILE).exists():
        output.say(f"To keep the root token, set WAKELINE_AUTH_TOKEN to the text in {token}")
