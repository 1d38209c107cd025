"""Reading an export, gzipped or not, with a clear error for any other file."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from wakeline.model.errors import Invalid, TooLarge
from wakeline.model.settings import MIB
from wakeline.replay.format import (
    FORMAT,
    LONGEST_LINE,
    MOST_BYTES,
    MOST_EVENTS,
    EventLine,
    Heading,
    LastLine,
    Wake,
)

T = TypeVar("T")

_BOM = b"\xef\xbb\xbf"
_is_last = re.compile(rb'\{\s*"wake"').match
_NOT_AN_EXPORT = "is not a file that `wakeline incidents export` wrote"
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


class ExportFile:
    """`wake` is set once `events` has been read to its end."""

    heading: Heading
    wake: Wake

    def __init__(self, path: Path) -> None:
        self._path = path

    def events(self) -> Iterator[bytes]:
        lines, count = self._lines(), 0
        self.heading = self._heading(next(lines, (0, b""))[1])
        for number, line in lines:
            if _is_last(line):
                self.wake = self._decoded(number, line, LastLine).wake
                break
            self._decoded(number, line, EventLine)
            if (count := count + 1) > MOST_EVENTS:
                raise TooLarge(f"{self._path} is over the limit of {MOST_EVENTS:,} events")
            yield line
        else:
            raise self._damaged("it is cut off before its last line")
        if next(lines, None):  # reading on also checks gzip's checksum
            raise self._damaged("it goes on after its last line")
        if count != self.wake.events:
            raise self._damaged(f"it has {count:,} events, and should have {self.wake.events:,}")

    def _heading(self, line: bytes) -> Heading:
        try:
            heading = msgspec.json.decode(line.removeprefix(_BOM), type=Heading)
        except _UNREADABLE:
            raise Invalid(f"{self._path} {_NOT_AN_EXPORT}") from None
        if heading.wakeline_export > FORMAT:
            raise Invalid(
                f"{self._path} has format {heading.wakeline_export}, and this release reads up to "
                f"{FORMAT}; upgrade Wakeline"
            )
        return heading

    def _decoded(self, number: int, line: bytes, kind: type[T]) -> T:
        try:
            line.decode()
            return msgspec.json.decode(line, type=kind)
        except _UNREADABLE as error:
            raise self._damaged(f"line {number:,}: {error}") from None

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        """Numbered, and without the empty ones."""
        size = number = 0
        try:
            with self._path.open("rb") as raw:
                is_gzip = raw.peek(2).startswith(b"\x1f\x8b")
                file: Any = io.BufferedReader(gzip.GzipFile(fileobj=raw)) if is_gzip else raw
                while line := file.readline(LONGEST_LINE if size else MIB):
                    size, number = size + len(line), number + 1
                    if len(line) == LONGEST_LINE or size > MOST_BYTES + LONGEST_LINE:
                        raise TooLarge(
                            f"{self._path} is over the limit of {MOST_BYTES // MIB:,} MiB "
                            f"unpacked, or of {LONGEST_LINE // MIB} MiB for a line"
                        )
                    if line := line.strip():
                        yield number, line
        except EOFError:
            raise self._damaged("it is cut off") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise self._damaged(str(error)) from None
        except OSError as error:
            raise Invalid(f"cannot read {self._path}: {error.strerror}") from None

    def _damaged(self, why: str) -> Invalid:
        return Invalid(f"{self._path} is damaged ({why}); copy or export it again")
