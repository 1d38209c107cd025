"""`wakeline deliveries`."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from wakeline.cli import output
from wakeline.cli.commands import JsonOption, ListsByDefault, with_client
from wakeline.cli.events import time_or_age
from wakeline.model.values import counted

if TYPE_CHECKING:
    from wakeline.cli.client import Client

app = typer.Typer(cls=ListsByDefault, help="List failed deliveries, and send or dismiss them.")

_PATH = "/api/deliveries/failed"

SubscriptionOption = Annotated[str | None, typer.Option(help="Only this subscriber's, by its id.")]
TriggerOption = Annotated[str | None, typer.Option(help="Only this trigger's.")]
SinceOption = Annotated[str | None, typer.Option(help="Only those fired since, such as 2h.")]


@app.command("list")
@with_client
def list_failed(
    client: "Client",
    subscription: SubscriptionOption = None,
    trigger: TriggerOption = None,
    since: SinceOption = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=500, help="How many.")] = 20,
    json: JsonOption = False,
) -> None:
    """List the deliveries that failed for good, newest first. `list` may be left out."""
    failed = client.get(_PATH, limit=limit, **_chosen(subscription, trigger, since))
    if json:
        output.as_json(failed)
        return
    if not failed["total"]:
        output.note("No failed deliveries.")
        return
    for one in failed["subscribers"]:
        who = f"{one['subscription_id']} {one['endpoint']}"
        output.say(output.one_line(f"{who}: {one['failed']:,} failed; {one['error']}"), "red")
    output.say()
    columns = ("dispatch_id", "trigger", "key", "subscription_id")
    output.table(
        ["FIRED", "ID", "TRIGGER", "KEY", "SUBSCRIPTION"],
        [
            (output.moment(one["fired_at"]), *(one[name] for name in columns))
            for one in failed["deliveries"]
        ],
    )
    output.note("Use `wakeline deliveries redeliver` or `wakeline deliveries dismiss`.")


@app.command()
@with_client
def redeliver(
    client: "Client",
    subscription: SubscriptionOption = None,
    trigger: TriggerOption = None,
    since: SinceOption = None,
    to: Annotated[
        str | None, typer.Option(help="The subscription's corrected URL, or another one's id.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Send failed deliveries again, each with the same id and body."""
    target = {"url" if "://" in to else "to": to} if to else {}
    reply = client.post(f"{_PATH}/redeliver", _chosen(subscription, trigger, since) | target)
    if json:
        output.as_json(reply)
        return
    output.say(f"Queued {counted(reply['queued'], 'delivery', 'deliveries')}.")
    if reply["left"]:
        output.note(
            f"The subscribers of {reply['left']:,} more are removed; give --to, or dismiss."
        )


@app.command()
@with_client
def dismiss(
    client: "Client",
    subscription: SubscriptionOption = None,
    trigger: TriggerOption = None,
    since: SinceOption = None,
    json: JsonOption = False,
) -> None:
    """Take failed deliveries out of health. `firings redeliver` can still send each."""
    reply = client.post(f"{_PATH}/dismiss", _chosen(subscription, trigger, since))
    if json:
        output.as_json(reply)
    else:
        output.say(f"Dismissed {counted(reply['dismissed'], 'delivery', 'deliveries')}.")


def _chosen(subscription: str | None, trigger: str | None, since: str | None) -> dict[str, object]:
    start = since and (time_or_age(since, "--since") or str(datetime.now(UTC)))
    return {"subscription_id": subscription, "trigger": trigger, "since": start}
