"""`wakeline backup` and `wakeline restore`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wakeline.cli import output
from wakeline.cli.commands import with_client
from wakeline.cli.environment import DEFAULT_DATA_DIR, DataDirOption, variable
from wakeline.cli.transfers import interruptible, new_file, progress
from wakeline.cli.up import offline_settings
from wakeline.model.errors import Invalid
from wakeline.model.settings import NO_BACKUP, ROOT_TOKEN_FILE, SECRET_KEY_FILE

if TYPE_CHECKING:
    from wakeline.cli.client import Client

FileArgument = Annotated[Path, typer.Argument(help="The backup, a ZIP file.")]


@with_client
def backup(
    client: "Client",
    file: FileArgument,
    without_key: Annotated[
        bool,
        typer.Option("--without-key", help="Leave out the key that opens the catalog's secrets."),
    ] = False,
) -> None:
    """Back up a running server to one file, secrets included."""
    from zipfile import ZipFile, ZipInfo

    from wakeline.catalog.vault import Vault
    from wakeline.upkeep.restore import opened

    if str(file) == "-":
        raise Invalid("a backup cannot go to standard output; name a file")
    about = client.get("/api/usage")
    if about["nodes"]:
        raise Invalid(NO_BACKUP)
    given = variable("SECRET_KEY", str, "")
    key, holds_key = given or _stored_key(client.data_dir), not (given or without_key)
    proof = {"X-Wakeline-Proof": Vault(key).proof}
    size = about["db_bytes"] + about["wal_bytes"] - about["reusable_bytes"]
    with new_file(file) as draft:
        with draft.open("wb") as written, progress("Backing up") as show:
            for piece in client.download("POST", "/api/backup", proof):
                written.write(piece)
                show(written.tell(), max(size, written.tell() + 1))
            show(written.tell(), written.tell())
        with opened(draft) as (zipped, manifest):
            if damaged := zipped.testzip():
                raise Invalid(f"{damaged} was damaged on its way; try again")
        if holds_key:
            with ZipFile(draft, "a") as zipped:
                zipped.writestr(ZipInfo(SECRET_KEY_FILE), key)
    output.say(f"Backed up {manifest.events:,} events, the catalog and its state to {file}")
    output.note(
        "It holds every secret of the catalog, "
        + (
            f"and {SECRET_KEY_FILE}. Keep it as you would keep a password, or use --without-key."
            if holds_key
            else "encrypted. Restoring it needs the same secret key, in WAKELINE_SECRET_KEY."
        )
    )


def restore(file: FileArgument, data_dir: DataDirOption = DEFAULT_DATA_DIR) -> None:
    """Make a new data directory from a backup."""
    from wakeline.model.times import iso
    from wakeline.upkeep.restore import restore

    if variable("CONTROL_URL", str, None):
        raise Invalid(
            f"{NO_BACKUP}; to bring one machine's backup into it, restore that without "
            "WAKELINE_CONTROL_URL, and then run `wakeline migrate`"
        )
    settings = offline_settings(data_dir)
    with interruptible(), progress("Restoring") as show:
        manifest = restore(file, settings, show)
    taken = output.moment(iso(manifest.taken_at))
    output.say(f"Restored {manifest.events:,} events, the catalog and its secrets, as of {taken}.")
    if settings.secret_key:
        output.note("The server needs the WAKELINE_SECRET_KEY that is set here.")
    auth = " --auth" * (settings.data_dir / ROOT_TOKEN_FILE).exists()
    if manifest.had_auth:
        output.note(f"API keys go on working. The root token is new, in {ROOT_TOKEN_FILE}.")
    place = shlex.quote(str(settings.data_dir))
    output.say(f"Stop the old server, then run: wakeline up --data-dir {place}{auth}")


def _stored_key(data_dir: Path) -> str:
    path = data_dir.expanduser() / SECRET_KEY_FILE
    if not path.exists():
        raise Invalid(
            f"a backup needs the server's secret key, and {path} does not exist; give the "
            "server's --data-dir, or set WAKELINE_SECRET_KEY"
        )
    return path.read_text().strip()
