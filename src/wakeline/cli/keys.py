"""`wakeline keys`."""

from typing import TYPE_CHECKING, Annotated

import typer

from wakeline.cli import output
from wakeline.cli.commands import JsonOption, ListsByDefault, path_part, split_commas, with_client
from wakeline.cli.environment import DEFAULT_DATA_DIR, DataDirOption
from wakeline.cli.up import offline_settings

if TYPE_CHECKING:
    from wakeline.cli.client import Client

app = typer.Typer(cls=ListsByDefault, help="List, create, rotate and revoke keys.")

_NOT_ENFORCED = "Auth is off, so no key is checked; start the server with --auth."

IdArgument = Annotated[str, typer.Argument(help="The key's id, as the list shows it.")]
OverlapOption = Annotated[str, typer.Option(help="How long the old one works; 0s ends it now.")]


@app.command("list")
@with_client
def list_keys(client: "Client", json: JsonOption = False) -> None:
    """List the keys, without their secrets. `list` may be left out."""
    reply = client.get("/api/keys")
    if json:
        output.as_json(reply)
        return
    output.table(
        ["ID", "NAME", "SCOPES", "PROJECT", "LAST USED", "OLD SECRET USED", "REVOKED"],
        [
            (
                key["id"],
                key["name"],
                ",".join(key["scopes"]),
                key["project"],
                output.moment(key["last_used_at"]),
                output.moment(key["old_secret_last_used_at"]),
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
            "--scope",
            "--scopes",
            help="ingest, read, respond, admin; with a project: read, respond, findings.",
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
    key_id: IdArgument,
    json: JsonOption = False,
) -> None:
    """Revoke a key, and remove the subscriptions that it made."""
    reply = client.call("DELETE", f"/api/keys/{path_part(key_id)}")
    if json:
        output.as_json(reply)
    else:
        output.say(f"{key_id}: {reply['note']}")


@app.command()
@with_client
def rotate(
    client: "Client", key_id: IdArgument, overlap: OverlapOption = "24h", json: JsonOption = False
) -> None:
    """Give a key a new secret, and print it. Its scopes and subscriptions stay."""
    reply = client.post(f"/api/keys/{path_part(key_id)}/rotate", {"overlap": overlap})
    if json:
        output.as_json(reply)
    else:
        until = output.moment(reply["old_secret_until"])
        output.note(f"The old secret works until {until}. The new one is not shown again:")
        output.say(reply["secret"])


@app.command()
@with_client
def rotate_ingest(
    client: "Client",
    source: Annotated[str, typer.Argument(help="The source's name.")],
    overlap: OverlapOption = "24h",
    json: JsonOption = False,
) -> None:
    """Give a source a new ingest key, and print the path of its URL."""
    reply = client.post(f"/api/sources/{path_part(source)}/rotate", {"overlap": overlap})
    if json:
        output.as_json(reply)
    else:
        output.note(f"The old URL works until {output.moment(reply['old_ingest_key_until'])}.")
        output.say(f"/ingest/{reply['ingest_key']}")


@app.command()
def rotate_secret(data_dir: DataDirOption = DEFAULT_DATA_DIR) -> None:
    """Encrypt the catalog with a new secret key. The server must have stopped."""
    from wakeline.app.secret_key import rotate_secret_key

    rotate_secret_key(offline_settings(data_dir))
    output.say("The catalog is encrypted with a new key. Older backups still hold the old one.")
