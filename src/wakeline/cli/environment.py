"""Settings from environment variables. Tares' names work too, so its deployments carry over."""

import os
import re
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
                raise Invalid(
                    error.errors()[0]["msg"].removeprefix("Value error, "), field=name
                ) from None
            return value
    return default


def size(setting: str, default: int) -> int:
    """In bytes. `10Gi`, as Kubernetes writes it, is `10GiB`."""
    from pydantic import BeforeValidator, ByteSize

    # ByteSize reads only the start of a text, so it would take `80%` for 80 bytes.
    def whole(text: str) -> str:
        if not re.fullmatch(r"[\d.]+ *[A-Za-z]*", text):
            raise ValueError("write bytes, or a number and a unit such as 2GB or 512MiB")
        return f"{text}B" if text.lower().endswith("i") else text

    return int(variable(setting, Annotated[ByteSize, BeforeValidator(whole)], default))


DEFAULT_PORT = 8787
DEFAULT_DATA_DIR = Path("~/.wakeline")
DataDirOption = Annotated[
    Path, typer.Option("--data-dir", envvar=names("HOME"), help="The server's data directory.")
]
