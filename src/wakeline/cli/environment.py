"""Settings from environment variables. Tares' names work too, so its deployments carry over."""

import os
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from wakeline.model.errors import Invalid

T = TypeVar("T")


def names(setting: str) -> list[str]:
    return [f"WAKELINE_{setting}", f"TARES_{setting}"]


def variable(setting: str, kind: type[T] | Any, default: T) -> T:
    from pydantic import TypeAdapter, ValidationError

    for name in names(setting):
        if text := os.environ.get(name, "").strip():
            try:
                value: T = TypeAdapter(kind).validate_python(text)
            except ValidationError as error:
                raise Invalid(error.errors()[0]["msg"], field=name) from None
            return value
    return default


DEFAULT_PORT = 8787
DEFAULT_DATA_DIR = Path("~/.wakeline")
DataDirOption = Annotated[
    Path, typer.Option("--data-dir", envvar=names("HOME"), help="The server's data directory.")
]
