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
def backup(client: "Client", file: FileArgument) -> None:
    """Back up a running server to one file, secrets included."""
    from zipfile import ZipFile, ZipInfo

    from wakeline.catalog.vault import Vault
    from wakeline.upkeep.restore import opened

    if str(file) == "-":
        raise Invalid("a backup cannot go to standard output; name a file")
    about = client.get("/api/usage")
    if about["nodes"]:
        raise Invalid(NO_BACKUP)
    key = variable("SECRET_KEY", str, "")
    secrets = {} if key else _secret_files(client.data_dir)
    proof = {"X-Wakeline-Proof": Vault(key or secrets[SECRET_KEY_FILE]).proof}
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
        with ZipFile(draft, "a") as zipped:
            for name, secret in secrets.items():
                zipped.writestr(ZipInfo(name), secret)
    output.say(f"Backed up {manifest.events:,} events, the catalog and its state to {file}")
    output.note(
        "It holds every secret of the catalog, "
        + (
            "encrypted. Restoring it needs the same WAKELINE_SECRET_KEY."
            if key
            else f"and {' and '.join(secrets)}. Keep it as you would keep a password."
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
    place = shlex.quote(str(settings.data_dir))
    output.say(f"Stop the old server, then run: wakeline up --data-dir {place}{auth}")


def _secret_files(data_dir: Path) -> dict[str, str]:
    paths = {name: data_dir.expanduser() / name for name in (SECRET_KEY_FILE, ROOT_TOKEN_FILE)}
    if not paths[SECRET_KEY_FILE].exists():
        raise Invalid(
            f"a backup needs the server's secret key, and {paths[SECRET_KEY_FILE]} does not "
            "exist; give the server's --data-dir, or set WAKELINE_SECRET_KEY"
        )
    return {name: path.read_text().strip() for name, path in paths.items() if path.exists()}
