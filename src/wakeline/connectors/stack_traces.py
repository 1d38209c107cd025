"""The exception in a text: its type, its message and the innermost frame of the user's code.

It reads the stack traces of Python, the JVM, Node.js, .NET, Go, Ruby, PHP and Rust. A line may
begin with a logger's prefix, so no pattern is tied to the start of one.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from wakeline.model.values import as_text, one_line

_LONGEST_LINE, _MOST_LINES = 1_000, 600

_QUALIFIER = r"(?<![\w.$/\\-])(?:[\w$]{1,80}+(?:\.|::|\\)){0,12}"
_TYPE = r"(?:[A-Z][\w$]{0,80})?(?:Error|Exception|Throwable|Fault|Timeout)(?:\$\w{1,80})?"
# A bare `Error` or `Exception` is an everyday word, unless a stack trace goes with it.
_EXCEPTION = re.compile(
    rf"{_QUALIFIER}(?P<type>{_TYPE})(?: \[\w{{1,60}}\]| \(\w{{1,20}}\))?(?:: ?(?P<message>.*)|$)"
)
_EVERYDAY = ("Error", "Exception", "Fault", "Timeout")
_PYTHONS_LAST_LINE = re.compile(
    rf"{_QUALIFIER}(?P<type>(?=\w{{0,80}}[A-Z])(?=\w{{0,80}}[a-z])\w{{2,80}})"
    r"(?:: (?P<message>.*)|:?$)"
)
_OTHER_HEADS = (
    re.compile(r"(?<!\w)(?P<type>panic): (?P<message>.+)"),
    re.compile(r"(?P<type>panic)ked at \S{1,300}:\d+:\d+: ?(?P<message>.*)"),
    re.compile(r":in [`'][^']{1,200}': (?P<message>.+) \((?:\w+::)*+(?P<type>[A-Z]\w+)\)$"),
)
_PYTHON_FRAME = re.compile(r'File "(?P<file>[^"]{1,400})", line (?P<line>\d+), in (?P<name>\S+)')
_FRAMES = (
    re.compile(r"\bat (?P<name>[\w$.<>/@-]{1,400})\((?P<file>[\w$]+\.\w+):(?P<line>\d+)\)"),  # JVM
    re.compile(r"\bat (?P<name>[^\s(]{1,400})\([^)]{0,400}\) in (?P<file>.+?):line (?P<line>\d+)"),
    re.compile(  # Node.js and Rust
        r"\bat (?:(?:async |new )?(?P<name>[^\s(]{1,200}) \()?"
        r"(?P<file>[^\s(]{1,400}?\.[a-z]{2,3}|node:\S{1,200}?):(?P<line>\d+):\d+"
    ),
    re.compile(r"(?<!\S)(?P<file>\S{1,400}\.rb):(?P<line>\d+):in [`'](?P<name>[^']{1,200})'"),
    re.compile(r"(?<!\S)(?P<file>/\S{1,400}\.go):(?P<line>\d+)(?: \+0x|$)"),
    re.compile(r"(?:\bin|#\d+) (?P<file>/\S{1,400}\.php)[:(](?P<line>\d+)"),
)
_CONTINUATION = re.compile(
    r'File "[^"]{1,400}", line \d|(?:^|\s)at (?:async |new |node:)?[\w$.<>/@-]{1,400}'
    r"(?:\(| \(\S+:\d|:\d+:\d)"
    r"|\.\.\. \d+ (?:more|common frames)|\.go:\d+ \+0x|from \S{1,400}\.rb:\d+:in "
)
_CHAINED = re.compile(r"During handling of the above|The above exception was the direct cause")
_CAUSED = re.compile(r"Caused by: |---> ")
_LIBRARY = re.compile(
    r"(?:site|dist)-packages|/lib/python\d|^<|node_modules|^node:|/gems/|/vendor/|/pkg/mod/"
    r"|/go/src/(?:runtime|net)/|/rustc/|/\.cargo/"
    r"|^(?:java|javax|jakarta|jdk|sun|kotlin|kotlinx|scala|reactor|System|Microsoft|com\.sun"
    r"|org\.(?:springframework|apache|hibernate|eclipse|postgresql)|com\.(?:mysql|zaxxer|google)"
    r"|io\.(?:netty|grpc|opentelemetry))\."
)


class Thrown(NamedTuple):
    type: str  # without its package
    message: str = ""
    frame: str = ""  # such as `fee_for (payments.py:11)`

    @property
    def title(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


def thrown_in(text: str) -> Thrown | None:
    """Of several stack traces, the first."""
    lines = [one_line(line.rstrip(), _LONGEST_LINE) for line in text.splitlines() if line.strip()]
    if len(lines) > _MOST_LINES:
        lines = lines[: _MOST_LINES // 2] + lines[-_MOST_LINES // 2 :]
    return _innermost_last(lines) or _innermost_first(lines)


def thrown_by(attributes: Mapping[str, Any]) -> Thrown | None:
    """From OpenTelemetry's `exception.*` attributes."""
    kind, message, trace = (
        as_text(attributes.get(f"exception.{name}") or "")
        for name in ("type", "message", "stacktrace")
    )
    traced = thrown_in(trace)
    if not kind:
        return traced
    first_line = message.strip().partition("\n")[0]
    return Thrown(kind.rpartition(".")[2], first_line, traced.frame if traced else "")


def is_frame(line: str) -> bool:
    """Whether the line only continues a stack trace."""
    return bool(_CONTINUATION.search(line, 0, _LONGEST_LINE))


def _innermost_last(lines: list[str]) -> Thrown | None:
    """Python writes each frame, its line of code, and at last the exception."""
    frames: list[re.Match[str]] = []
    found, since_frame, is_chained = None, 0, False
    for line in lines:
        if frame := _PYTHON_FRAME.search(line):
            if found and not frames and not is_chained:
                break
            frames.append(frame)
            since_frame, is_chained = 0, False
        elif frames:
            since_frame += 1
            is_code = since_frame == 1 and (line.startswith("    ") or " raise " in f" {line}")
            pattern = _EXCEPTION if since_frame == 1 else _PYTHONS_LAST_LINE
            if not is_code and (last := _EXCEPTION.search(line) or pattern.search(line)):
                found = Thrown(last["type"], last["message"] or "", _own_frame(frames[::-1]))
                frames = []
        elif _CHAINED.search(line):
            is_chained = True
    return found


def _innermost_first(lines: list[str]) -> Thrown | None:
    """The others write the exception, its frames, and then what caused it."""
    head: re.Match[str] | None = None
    frames: list[re.Match[str]] = []
    outer: list[re.Match[str]] = []
    for line in lines:
        other = next(filter(None, (pattern.search(line) for pattern in _OTHER_HEADS)), None)
        if found := other or _head(line):
            if frames and not _CAUSED.search(line):
                break
            head, outer, frames = found, frames + outer, []
        if head and (frame := next(filter(None, (one.search(line) for one in _FRAMES)), None)):
            frames.append(frame)
    if not head or (head["type"] in _EVERYDAY and not frames):
        return None
    return Thrown(head["type"], (head["message"] or "").strip(), _own_frame(frames + outer))


def _head(line: str) -> re.Match[str] | None:
    found = _EXCEPTION.search(line)
    if found and found["type"] in _EVERYDAY:  # as in "Error: KeyError: 'EUR'"
        return _EXCEPTION.search(line, found.end("type")) or found
    return found


def _own_frame(innermost_first: Iterable[re.Match[str]]) -> str:
    """If all are in libraries, the user's code may be installed as one."""
    frames = [frame.groupdict("") for frame in innermost_first]
    own = (
        one
        for one in frames
        if not (_LIBRARY.search(one["file"]) or _LIBRARY.search(one.get("name", "")))
    )
    if not (frame := next(own, frames[0] if frames else None)):
        return ""
    place = re.split(r"[/\\]", frame["file"])[-1] + f":{frame['line']}"
    name = ".".join(frame.get("name", "").split(".")[-2:])
    return f"{name} ({place})" if name else place
