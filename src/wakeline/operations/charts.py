"""The figures behind the console's charts. Each is bounded by a window of event time."""

from dataclasses import dataclass, field
from typing import NamedTuple

from wakeline.model.durations import Micros
from wakeline.model.selection import Selection
from wakeline.operations.context import Call
from wakeline.store.events.charts import Lines
from wakeline.store.events.fragments import Grid
from wakeline.triggers.rules import key_of

BUCKETS = 60
MOST_LINES = 6

Points = list[tuple[Micros, float]]  # oldest first; each time is the middle of its bucket


class Span(NamedTuple):
    start: Micros
    end: Micros

    @property
    def grid(self) -> Grid:
        return Grid(self.end, max(1, -(-(self.end - self.start) // BUCKETS)))


class Histogram(NamedTuple):
    span: Span
    by_source: dict[str, list[int]]  # BUCKETS counts, oldest first

    @property
    def totals(self) -> list[int]:
        return [sum(counts[i] for counts in self.by_source.values()) for i in range(BUCKETS)]


class Mark(NamedTuple):
    """A firing, and the end of the cooldown that it began."""

    dispatch_id: str
    entity: str
    at: Micros
    observed: float | None
    quiet_until: Micros


@dataclass(frozen=True)
class Series:
    span: Span
    lines: dict[str, Points]  # by entity
    left_out: int = 0  # entities
    threshold: float | None = None
    marks: list[Mark] = field(default_factory=list)


async def event_rates(call: Call, window: Micros, source: str | None = None) -> Histogram:
    now = call.parts.writer.now()
    sources = call.readable(sources=[source] if source else [])
    return await histogram(call, Selection(sources, now - window, now))


async def histogram(call: Call, selection: Selection) -> Histogram:
    """`selection` has a start and an end, and only sources that the caller may read."""
    span = _span_of(selection)
    counts = await call.parts.readers.run(call.parts.events.charts.counts, selection, span.grid)
    return Histogram(
        span,
        {
            source: [buckets.get(bucket, 0) for bucket in reversed(range(BUCKETS))]
            for source, buckets in counts.items()
        },
    )


async def number_series(call: Call, selection: Selection, name: str) -> Series:
    """The mean of a number label for each entity; `selection` is as for `histogram`."""
    span = _span_of(selection)
    lines = await call.parts.readers.run(
        call.parts.events.charts.averages, selection, name, span.grid, MOST_LINES
    )
    return _series(span, lines, ("key_value",))


def _span_of(selection: Selection) -> Span:
    assert selection.start is not None and selection.end is not None
    return Span(selection.start, selection.end)


def _series(span: Span, lines: Lines, group_by: tuple[str, ...]) -> Series:
    grid = span.grid
    points = {
        key_of(group_by, entity): sorted(
            (grid.start_of(bucket) + grid.width // 2, value) for bucket, value in values.items()
        )
        for entity, values in lines.values.items()
    }
    return Series(span, points, lines.entities - len(points))
