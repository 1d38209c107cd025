"""`wakeline services`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from wakeline.cli import output
from wakeline.cli.commands import JsonOption, path_part, with_client

if TYPE_CHECKING:
    from wakeline.cli.client import Client

Json = dict[str, Any]

_STATE_STYLES = {"origin": "red", "affected": "yellow"}


@with_client
def services(
    client: "Client",
    name: Annotated[str | None, typer.Argument(help="Any of a service's names.")] = None,
    project: Annotated[str | None, typer.Option(help="Only this project's. Unset: all.")] = None,
    json: JsonOption = False,
) -> None:
    """List the services and what each calls, those in trouble first, or show one."""
    path = "/api/services" if name is None else f"/api/services/{path_part(name)}"
    found = client.get(path, project=project)
    if json:
        output.as_json(found)
    elif name:
        _show(found)
    elif found:
        _list(client, found)
    else:
        output.note("No services yet. Send traces or events with a service label, or declare some.")


def _list(client: "Client", found: list[Json]) -> None:
    headings = ["SERVICE", "KIND", "STATE", "OWNER", "CALLS"]
    rows = [
        [one["name"], one["kind"], _state(one), one["owner"], _joined(one["calls"])]
        for one in found
    ]
    if len({one["project"] for one in found}) > 1:
        projects = {one["id"]: one["name"] for one in client.get("/catalog")["projects"]}
        headings.insert(0, "PROJECT")
        for row, one in zip(rows, found, strict=True):
            row.insert(0, projects.get(one["project"]))
    output.table(headings, rows)


def _show(service: Json) -> None:
    output.table(
        [],
        [
            (service["kind"].capitalize(), service["name"]),
            ("State", _state(service)),
            ("Other names", _joined(service["names"][1:])),
            ("Owner", service["owner"]),
            ("Runbook", service["runbook"]),
            ("Called by", _joined(service["called_by"])),
            ("Calls", _joined(service["calls"])),
            ("Last seen", output.moment(service["last_seen"])),
            ("Last hour", _traffic(service["traffic"])),
        ],
    )
    if changes := service["changes"]:
        output.say()
        output.table(
            ["CHANGED", "EVENT", "WHAT"],
            [(output.moment(one["at"]), one["event"], one["text"]) for one in changes],
        )
    if incidents := service["incidents"]:
        output.say()
        output.table(
            ["OPENED", "INCIDENT", "STATE", "TITLE"],
            [
                (output.moment(one["opened_at"]), one["incident_id"], one["state"], one["title"])
                for one in incidents
            ],
        )


def _state(service: Json) -> output.Cell:
    return service["state"], _STATE_STYLES.get(service["state"], "")


def _joined(names: list[str]) -> str | None:
    return ", ".join(names) or None


def _traffic(traffic: Json | None) -> str | None:
    if not traffic:
        return None
    latency = "" if traffic["mean_ms"] is None else f", mean {traffic['mean_ms']:,.1f} ms"
    return f"{traffic['of']} {traffic['count']:,}, failed {traffic['failed']:,}{latency}"
