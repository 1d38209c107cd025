"""Printing. Text from events is never read as markup, and cannot steer the terminal."""

import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

Cell = str | int | None | tuple[str, str]  # a pair is a text and its style

# Control characters but the line feed, and the marks that reorder text on screen.
_UNSAFE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """The escapes are JSON's, so JSON keeps its meaning."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def say(text: str = "", style: str = "") -> None:
    print(_styled(plain(text), style), flush=True)


def note(text: str) -> None:
    """For the person at the terminal, and not for a pipe."""
    print(plain(text), file=sys.stderr, flush=True)


def document(content: bytes) -> None:
    """UTF-8 for a file or another program, whatever the terminal's encoding."""
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def as_json(value: object, *, indent: int = 2) -> None:
    """Bytes are taken as JSON already. An indent of 0 gives one line."""
    import msgspec

    encoded = value if isinstance(value, bytes) else msgspec.json.encode(value)
    document(plain(msgspec.json.format(encoded, indent=indent).decode()).encode() + b"\n")


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """One line a row, never cut or wrapped, so that ids and URLs can be copied and searched for."""
    from rich.cells import cell_len

    lines = [[(heading, "bold") for heading in headings]] if headings else []
    lines += [[_cell(cell) for cell in row] for row in rows]
    widths = [max(cell_len(text) for text, _ in column) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = (
            _styled(text, style) + " " * (width - cell_len(text))
            for (text, style), width in zip(line, widths, strict=True)
        )
        print("  ".join(padded).rstrip())
    sys.stdout.flush()


def one_line(text: str) -> str:
    return plain(text.replace("\n", " "))


def moment(iso: str | None) -> str | None:
    """The API's times are UTC."""
    return iso and datetime.fromisoformat(iso).strftime("%Y-%m-%dT%H:%M:%SZ")


def _cell(cell: Cell) -> tuple[str, str]:
    text, style = cell if isinstance(cell, tuple) else ("-" if cell is None else str(cell), "")
    return one_line(text), style


def _styled(text: str, style: str) -> str:
    if not (style and sys.stdout.isatty()):
        return text
    from rich.console import Console
    from rich.text import Text

    with (console := Console(soft_wrap=True)).capture() as captured:
        console.print(Text(text, style), end="")
    return captured.get()
