"""What the commands that call a server share."""

import functools
import inspect
from collections.abc import Callable
from contextlib import closing
from typing import Annotated, Any
from urllib.parse import quote

import typer
from typer.core import TyperGroup

from wakeline.cli.environment import DEFAULT_DATA_DIR, DataDirOption, names
from wakeline.model.errors import Invalid

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
IncidentArgument = Annotated[str, typer.Argument(help="The incident's id, as the list shows it.")]
SourcesOption = Annotated[
    list[str] | None, typer.Option("--source", "--sources", "-s", help="Only these sources.")
]
UrlOption = Annotated[
    str | None,
    typer.Option(
        "--url",
        "--taresd",
        envvar=["WAKELINE_URL", "TARESD_URL"],
        help="The server; 127.0.0.1 at WAKELINE_PORT or 8787 if unset.",
    ),
]
TokenOption = Annotated[
    str | None,
    typer.Option(
        envvar=names("AUTH_TOKEN"),
        help="A key. Unset: for a server on this machine, the root token in its data directory.",
    ),
]


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options that find the server, and a `Client` as first argument."""

    def run(
        *,
        url: UrlOption = None,
        token: TokenOption = None,
        data_dir: DataDirOption = DEFAULT_DATA_DIR,
        **arguments: Any,
    ) -> None:
        from wakeline.cli.client import Client

        with closing(Client(url, token, data_dir)) as client:
            command(client, **arguments)

    _, *own = inspect.signature(command).parameters.values()
    *shared, _ = inspect.signature(run).parameters.values()
    functools.update_wrapper(run, command, updated=())
    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in (*own, *shared)}
    return run


class ListsByDefault(TyperGroup):
    """`firings` alone is `firings list`, and `firings ID` is `firings show ID`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] != "--help"):
            args = ["list", *args]
        elif (
            args[0].replace("_", "").isalnum()
            and args[0] not in self.commands
            and "show" in self.commands
        ):
            args = ["show", *args]
        return super().parse_args(ctx, args)


def split_commas(values: list[str] | None) -> list[str]:
    """An option may be repeated, or hold several values with commas between them."""
    return [part.strip() for value in values or [] for part in value.split(",") if part.strip()]


def path_part(text: str) -> str:
    if not text.strip(". "):  # it would lead to another route
        raise Invalid(f"{text!r} is not an id")
    return quote(text.strip(), safe="", errors="replace")
