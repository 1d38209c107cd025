"""`wakeline keys`."""

from typing import TYPE_CHECKING, Annotated

import typer

from wakeline.cli import output
from wakeline.cli.commands import JsonOption, ListsByDefault, path_part, split_commas, with_client

if TYPE_CHECKING:
    from wakeline.cli.client import Client

app = typer.Typer(cls=ListsByDefault, help="List, create and revoke API keys.")

_NOT_ENFORCED = "Auth is off, so no key is checked; start the server with --auth."


@app.command("list")
@with_client
def list_keys(client: "Client", json: JsonOption = False) -> None:
    """List the keys, without their secrets. `list` may be left out."""
    reply = client.get("/api/keys")
    if json:
        output.as_json(reply)
        return
    output.table(
        ["ID", "NAME", "SCOPES", "PROJECT", "LAST USED", "REVOKED"],
        [
            (
                key["id"],
                key["name"],
                ",".join(key["scopes"]),
                key["project"],
                output.moment(key["last_used_at"]),
                output.moment(key["revoked_at"]),
            )
            for key in reply["keys"]
        ],
    )
    if not reply["enforced"]:
        output.note(_NOT_ENFORCED)


@app.command()
@with_client
def create(
    client: "Client",
    name: Annotated[str, typer.Argument(help="Who holds the key.")],
    scopes: Annotated[
        list[str],
        typer.Option(
            "--scope", "--scopes", help="ingest, read, admin; with a project: read, findings."
        ),
    ],
    project: Annotated[str | None, typer.Option(help="Confine the key to a project.")] = None,
    json: JsonOption = False,
) -> None:
    """Create a key and print its secret, which is not shown again."""
    # Asked first: a failure after the key is made would lose its secret.
    enforced = client.get("/health")["auth_required"]
    request = {"name": name, "scopes": split_commas(scopes), "project": project}
    key = client.post("/api/keys", request)
    if json:
        output.as_json(key)
    else:
        output.note(f"Created the key {key['id']}. Its secret is not shown again:")
        output.say(key["secret"])
    if not enforced:
        output.note(_NOT_ENFORCED)


@app.command()
@with_client
def revoke(
    client: "Client",
    key_id: Annotated[str, typer.Argument(help="The key's id, as the list shows it.")],
    json: JsonOption = False,
) -> None:
    """Revoke a key, and remove the subscriptions that it made."""
    reply = client.call("DELETE", f"/api/keys/{path_part(key_id)}")
    if json:
        output.as_json(reply)
    else:
        output.say(f"{key_id}: {reply['note']}")
