"""The Engine API's stream of logs, asked for with timestamps, as whole lines."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from wakeline.model.errors import RemoteError
from wakeline.model.times import from_datetime

_HEADER = struct.Struct(">BxxxI")
_STREAMS = {0: "stdout", 1: "stdout", 2: "stderr"}  # 3 is the daemon's own error
_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d) ")
# The daemon cuts a long line into pieces of 16 KiB. A shorter piece has none after it.
_PIECE = 16_000


class Line(NamedTuple):
    time: int  # nanoseconds
    stream: str
    text: bytes


@dataclass
class Log:
    is_cut: bool  # there is more
    lines: list[Line] = field(default_factory=list)
    unfinished: list[Line] = field(default_factory=list)  # at most one for each stream
    pieces: int = 0  # what `tail` counts
    error: str | None = None  # the daemon's, after these lines


def read_log(body: bytes, is_cut: bool) -> Log:
    """Without a TTY the body is in frames. With one it begins with the digits of a time."""
    log = Log(is_cut)
    begun: dict[str, Line] = {}
    for stream, piece in _frames(body) if body[:1] <= b"\x03" else _terminal_lines(body):
        stamp = _STAMP.match(piece)
        if stream is None or (not stamp and piece.startswith(b"Error grabbing logs")):
            log.error = piece.decode(errors="replace").strip()
            break
        if not stamp:
            if is_cut and not piece.endswith(b"\n"):
                break
            raise RemoteError("the reply is not a container's log; check the host")
        # With a TTY, each piece's copy of the time is left inside the line.
        parts = piece[stamp.end() :].split(stamp[0]) if len(piece) > _PIECE else None
        text = b"".join(parts) if parts else piece[stamp.end() :]
        log.pieces += len(parts) if parts else 1
        earlier = begun.pop(stream, None)
        line = (
            earlier._replace(text=earlier.text + text)
            if earlier
            else Line(_nanoseconds(stamp), stream, text)
        )
        if text.endswith(b"\n") or (len(text) < _PIECE and not is_cut):
            log.lines.append(line)
        else:
            begun[stream] = line
    log.unfinished = list(begun.values())
    return log


def _frames(body: bytes) -> Iterator[tuple[str | None, bytes]]:
    at = 0
    while at + _HEADER.size <= len(body):
        kind, size = _HEADER.unpack_from(body, at)
        at += _HEADER.size + size
        if at <= len(body):
            yield _STREAMS.get(kind), body[at - size : at]


def _terminal_lines(body: bytes) -> Iterator[tuple[str | None, bytes]]:
    return (("stdout", line[0]) for line in re.finditer(rb"[^\n]+\n?", body))


def _nanoseconds(stamp: re.Match[bytes]) -> int:
    whole = from_datetime(datetime.fromisoformat((stamp[1] + stamp[3]).decode()))
    return whole * 1000 + int((stamp[2] or b"").ljust(9, b"0"))
