"""Mining log patterns: shapes of line that differ only in their variable words are one pattern.

The store has already merged lines that differ in numbers and ids. What remains is split top-down,
as in IPLoM, so the result does not depend on the order of the lines, and a word with few values
(`succeeded`, `failed`) never counts as a variable.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from wakeline.briefing import vocabulary
from wakeline.briefing.vocabulary import Tone
from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.store.events.activity import Shape
from wakeline.store.events.fragments import Grid

_WORD = re.compile(r"(?<![\w.:-])[^\W\d][\w.:-]*+")
_DIGIT = re.compile(r"\d")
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
    shapes: list[int] = field(default_factory=list)
    counts: dict[int, int] = field(default_factory=dict)  # by bucket
    firsts: dict[int, tuple[Micros, Position]] = field(default_factory=dict)  # by bucket
    last_position: Position = 0
    events: int = 0
    failing: bool = False


def mine(shapes: list[Shape], grid: Grid) -> list[Pattern]:
    groups: dict[tuple[object, ...], list[_Line]] = defaultdict(list)
    for shape in shapes:
        found = _WORD.findall(shape.text, 0, _CHARACTERS)
        words = tuple(word for word in found if not _DIGIT.search(word))[:_WORDS]
        groups[(*shape[:6], len(words))].append((words, shape))
    return [_pattern(lines, grid) for group in groups.values() for lines in _split(group)]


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


def _pattern(lines: list[_Line], grid: Grid) -> Pattern:
    words, first = lines[0]
    tone = Tone.CHANGE if vocabulary.tells_of_change(first.source) else Tone(first.tone)
    entity = first.source if first.key is None else first.key
    pattern = Pattern(first.source, entity, first.event_type, first.outcome, tone, " ".join(words))
    pattern.failing = tone is Tone.FAILURE or vocabulary.is_failed_outcome(first.outcome)
    counts, firsts = pattern.counts, pattern.firsts
    for _, shape in lines:
        pattern.shapes += [] if shape.shape is None else [shape.shape]
        pattern.last_position = max(pattern.last_position, shape.last_position)
        for time, events, position in shape.tallies:
            bucket = (grid.end - time) // grid.width
            if bucket in counts:
                counts[bucket] += events
                firsts[bucket] = min(firsts[bucket], (time, position))
            else:
                counts[bucket], firsts[bucket] = events, (time, position)
    pattern.events = sum(counts.values())
    return pattern
