"""Mining log patterns: shapes of line that differ only in their variable words are one pattern.

The store has already merged lines that differ in numbers and ids. What remains is split top-down,
as in IPLoM, so the result does not depend on the order of the lines, and a word with few values
(`succeeded`, `failed`) never counts as a variable.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from wakeline.briefing.reading.scope import Scope
from wakeline.briefing.reading.severity import Severity, severity_of
from wakeline.briefing.vocabulary import Tone
from wakeline.model.durations import Micros
from wakeline.model.events import FAILED_STATUS, Position
from wakeline.store.events.activity import Shape

_WORD = re.compile(r"(?<![\w.:-])[^\W\d](?:[^\W\d]|[.:-])*+(?!\d)")
_STATUS = re.compile(FAILED_STATUS)
_WORDS = 16  # later ones are mostly data: a dumped object, a list, a text cut short
_CHARACTERS = 400
_VARIABLE = 4  # a place with this many different words in it

_Line = tuple[tuple[str, ...], Shape]


@dataclass(eq=False)
class Pattern:
    source: str
    entity: str
    event_type: str
    outcome: str
    text: str  # of one of its lines
    words: str  # equal for the same line in different entities
    severity: Severity
    is_reading: bool  # a metric's point, whose number matters and whose line does not
    shapes: tuple[int, ...]
    first_position: Position
    newest: list[Position]  # up to three, newest first
    last_time: Micros
    counts: dict[int, int]  # by bucket
    times: dict[int, Micros]  # of the first in each bucket
    events: int
    buckets: int  # a bit for each bucket that holds it

    @property
    def first_time(self) -> Micros:
        return self.times[self.buckets.bit_length() - 1]


def mine(shapes: list[Shape], scope: Scope, name_of: Callable[[str], str]) -> list[Pattern]:
    """The keys of one service, such as its pods, share their patterns."""
    groups: dict[tuple[object, ...], list[_Line]] = defaultdict(list)
    for shape in map(_with_status, shapes):
        entity = shape.source if shape.key is None else name_of(shape.key)
        words = tuple([word for word in _words(shape.text) if word != entity])
        groups[(shape.source, entity, *shape[2:6], len(words))].append(
            (words, shape._replace(key=entity))
        )
    return [_pattern(lines, scope) for group in groups.values() for lines in _split(group)]


def _words(text: str) -> list[str]:
    return _WORD.findall(text, 0, _CHARACTERS)[:_WORDS]


def _with_status(shape: Shape) -> Shape:
    """An access log gives a request's outcome only in its text."""
    found = _STATUS.search(shape.text)
    if not found or found[1] in shape.outcome:
        return shape
    return shape._replace(outcome=f"{shape.outcome} {found[1]}".lstrip())


def _split(lines: list[_Line]) -> Iterator[list[_Line]]:
    if len(lines) == 1:
        yield lines
        return
    variety = [len(set(column)) for column in zip(*(words for words, _ in lines), strict=True)]
    varying = [(values, place) for place, values in enumerate(variety) if values > 1]
    if not varying or (min(varying)[0] >= _VARIABLE and 3 * len(varying) <= len(variety)):
        yield lines
        return
    parts = defaultdict(list)
    _, place = min(varying)
    for line in lines:
        parts[line[0][place]].append(line)
    for part in parts.values():
        yield from _split(part)


def _pattern(lines: list[_Line], scope: Scope) -> Pattern:
    words, first = lines[0]
    shapes = [shape for _, shape in lines]
    counts, times = dict(first.counts), dict(first.times)
    for shape in shapes[1:]:
        for bucket, events in shape.counts.items():
            counts[bucket] = counts.get(bucket, 0) + events
            times[bucket] = min(times.get(bucket, scope.at), shape.times[bucket])
    source, sounds_bad = scope.sources[first.source], first.tone == Tone.FAILURE
    is_point = source.names_series and first.text.startswith(f"{first.event_type}=")
    return Pattern(
        first.source,
        first.key or "",
        first.event_type,
        first.outcome,
        first.text,
        " ".join(words),
        severity_of(first.outcome, first.event_type, first.text, sounds_bad=sounds_bad),
        is_reading=source.is_metrics or is_point,
        shapes=tuple([shape.shape for shape in shapes if shape.shape is not None]),
        first_position=min([shape.first_position for shape in shapes]),
        newest=sorted([position for shape in shapes for position in shape.newest])[:-4:-1],
        last_time=max([shape.last_time for shape in shapes]),
        counts=counts,
        times=times,
        events=sum(counts.values()),
        buckets=sum([1 << bucket for bucket in counts]),
    )
