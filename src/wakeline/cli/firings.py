"""`wakeline firings`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from wakeline.cli import output
from wakeline.cli.commands import JsonOption, ListsByDefault, path_part, with_client
from wakeline.model.values import counted

if TYPE_CHECKING:
    from wakeline.cli.client import Client

app = typer.Typer(cls=ListsByDefault, help="List firings, show one, or send one again.")

_PATH = "/api/activity/dispatches"
_STATE_STYLES = {"failed": "red", "pending": "yellow", "delivered": "green"}

IdArgument = Annotated[str, typer.Argument(help="The firing's id, as the list shows it.")]


@app.command("list")
@with_client
def list_firings(
    client: "Client",
    trigger: Annotated[str | None, typer.Option(help="Only this trigger's.")] = None,
    key: Annotated[str | None, typer.Option(help="Only this entity's.")] = None,
    per: Annotated[
        str | None, typer.Option(help="`firing` for only firings, `incident` for only wakes.")
    ] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=500, help="How many.")] = 20,
    before: Annotated[str | None, typer.Option(help="Only those older than this id.")] = None,
    json: JsonOption = False,
) -> None:
    """List firings and wakes by incident, newest first. `list` may be left out."""
    firings = client.get(_PATH, limit=limit, before=before, trigger=trigger, key=key, per=per)
    if json:
        output.as_json(firings)
    elif not firings:
        output.note("No firings.")
    else:
        output.table(
            ["FIRED", "ID", "WHAT", "TRIGGER", "KEY", "INCIDENT", "DELIVERY"],
            [
                (
                    output.moment(one["fired_at"]),
                    one["dispatch_id"],
                    sort_of(one),
                    *(one[name] for name in ("trigger", "key", "incident_id")),
                    fate(one),
                )
                for one in firings
            ],
        )


@app.command()
@with_client
def show(client: "Client", dispatch_id: IdArgument, json: JsonOption = False) -> None:
    """Print a firing, each attempt to deliver it, and its payload. `show` may be left out."""
    firing = client.get(_path_of(dispatch_id))
    if json:
        output.as_json(firing)
        return
    did = f"sent a {firing['notice']} notice" if firing["notice"] else "fired"
    fired = f"{firing['trigger']} {did} for {firing['key']} at {output.moment(firing['fired_at'])}"
    if firing["title"]:
        fired = f"{firing['title']}: {sort_of(firing)} at {output.moment(firing['fired_at'])}"
    if firing["incident_id"]:
        fired += f", in {firing['incident_id']}"
    output.say(output.one_line(f"{fired}: {fate(firing)[0]}"), "bold")
    for delivery in firing["deliveries"]:
        _print_delivery(delivery)
    output.say()
    output.say(firing["payload"] or "The briefing is still being composed.")


@app.command()
@with_client
def redeliver(
    client: "Client",
    dispatch_id: IdArgument,
    to: Annotated[
        str | None, typer.Option(help="A subscription's id. Unset: each for which it failed.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Send a firing's dispatch again, with the same id and body."""
    reply = client.post(f"{_path_of(dispatch_id)}/redeliver", subscription_id=to)
    if json:
        output.as_json(reply)
    else:
        output.say(f"Queued for {counted(reply['queued'], 'subscriber')}.")


def _path_of(dispatch_id: str) -> str:
    return f"{_PATH}/{path_part(dispatch_id)}"


def sort_of(firing: dict[str, Any]) -> str:
    if firing["notice"]:
        return f"{firing['notice']} notice"
    if firing["per"] == "firing":
        return "firing"
    return "wake" if firing["occasion"] == "opened" else f"wake ({firing['occasion']})"


def fate(firing: dict[str, Any]) -> tuple[str, str]:
    states = [state for state in _STATE_STYLES if firing[state]]
    if not states:
        return "no subscribers by firing", "dim"
    return ", ".join(f"{firing[state]} {state}" for state in states), _STATE_STYLES[states[0]]


def _print_delivery(delivery: dict[str, Any]) -> None:
    state = delivery["state"]
    if delivery["next_try_at"]:
        state += f", next try at {output.moment(delivery['next_try_at'])}"
    line = f"{delivery['subscription_id']} {delivery['endpoint']}: {state}"
    output.say(output.one_line(line), _STATE_STYLES.get(delivery["state"], "dim"))
    rows: list[tuple[output.Cell, ...]] = [
        ("", output.moment(a["at"]), a["status"], f"{a['took_ms']} ms", a["error"] or a["reply"])
        for a in delivery["attempts"]
    ]
    output.table([], rows)
    if delivery["error"] and delivery["error"] not in [a["error"] for a in delivery["attempts"]]:
        output.say(f"  {output.one_line(delivery['error'])}")
