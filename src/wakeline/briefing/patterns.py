"""Mining log patterns: shapes of line that differ only in their variable words are one pattern.

The store has already merged lines that differ in numbers and ids. What remains is split top-down,
as in IPLoM, so the result does not depend on the order of the lines, and a word with few values
(`succeeded`, `failed`) never counts as a variable.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from wakeline.briefing import vocabulary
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
    tone: Tone
    words: str
    failing: bool
    shapes: tuple[int, ...]
    first_time: Micros
    first_position: Position
    newest: list[Position]  # up to three, newest first
    counts: dict[int, int]  # by bucket
    events: int
    buckets: int  # a bit for each bucket that holds it


def mine(shapes: list[Shape]) -> list[Pattern]:
    groups: dict[tuple[object, ...], list[_Line]] = defaultdict(list)
    for shape in map(_with_status, shapes):
        words = tuple(_WORD.findall(shape.text, 0, _CHARACTERS)[:_WORDS])
        groups[(*shape[:6], len(words))].append((words, shape))
    return [_pattern(lines) for group in groups.values() for lines in _split(group)]


def _with_status(shape: Shape) -> Shape:
    """An access log gives a request's outcome only in its text."""
    found = _STATUS.search(shape.text) if shape.shape is not None else None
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


def _pattern(lines: list[_Line]) -> Pattern:
    words, first = lines[0]
    is_change = vocabulary.tells_of_change(first.source) or vocabulary.is_change_type(
        first.event_type
    )
    tone = Tone.CHANGE if is_change else Tone(first.tone)
    shapes = [shape for _, shape in lines]
    counts, newest = dict(first.counts), list(first.newest)
    first_time, first_position = first.first_time, first.first_position
    for shape in shapes[1:]:
        newest += shape.newest
        first_time = min(first_time, shape.first_time)
        first_position = min(first_position, shape.first_position)
        for bucket, events in shape.counts.items():
            counts[bucket] = counts.get(bucket, 0) + events
    return Pattern(
        first.source,
        first.source if first.key is None else first.key,
        first.event_type,
        first.outcome,
        tone,
        " ".join(words),
        failing=tone is Tone.FAILURE or vocabulary.is_failed_outcome(first.outcome),
        shapes=tuple([shape.shape for shape in shapes if shape.shape is not None]),
        first_time=first_time,
        first_position=first_position,
        newest=sorted(newest)[:-4:-1],
        counts=counts,
        events=sum(counts.values()),
        buckets=sum([1 << bucket for bucket in counts]),
    )
