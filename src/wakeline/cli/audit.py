"""`wakeline audit`."""

from typing import TYPE_CHECKING, Annotated

import typer

from wakeline.cli import output
from wakeline.cli.commands import JsonOption, with_client

if TYPE_CHECKING:
    from wakeline.cli.client import Client


@with_client
def audit(
    client: "Client",
    kind: Annotated[str | None, typer.Option(help="Only this kind, such as source or key.")] = None,
    name: Annotated[str | None, typer.Option(help="Only what has this name or id.")] = None,
    actor: Annotated[str | None, typer.Option(help="Only by this caller, such as key:ID.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=500, help="How many.")] = 50,
    before: Annotated[int | None, typer.Option(help="Only those older than this id.")] = None,
    json: JsonOption = False,
) -> None:
    """List who changed the catalog, a key or an incident, newest first."""
    changes = client.get(
        "/api/audit", limit=limit, before=before, kind=kind, name=name, actor=actor
    )
    if json:
        output.as_json(changes)
    elif not changes:
        output.note("No changes.")
    else:
        output.table(
            ["ID", "WHEN", "WHO", "WHAT", "DETAIL"],
            [
                (
                    change["id"],
                    output.moment(change["at"]),
                    "{actor_name} ({actor})".format_map(change),
                    "{action} {kind} {name}".format_map(change),
                    change["detail"] or None,
                )
                for change in changes
            ],
        )
