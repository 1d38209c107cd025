"""Rollups: a busy source's recent events, summed up by series and slot of time.

They are a cache. Each process builds its own and can lose them at any time, and a query reads from
the events whatever they lack.
"""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, NamedTuple

from wakeline.model.durations import SECOND, Micros
from wakeline.model.events import Position
from wakeline.model.selection import Selection, SourceView
from wakeline.store.events.cells import Cover, Recipe, line_cells, number_cells
from wakeline.store.events.database import Database
from wakeline.store.events.routine import IS_MERGED_POINT
from wakeline.store.events.sql import Query

# Each divides the one before, so finer cells add up to coarser ones.
SLOTS = (15 * SECOND, 5 * SECOND, SECOND)
_SLOTS_A_BUCKET = 3  # as the newest slot is still filling
_BYTES_A_LINE, _BYTES_A_NUMBER = 100, 60  # of a cell, besides its text and before compression


def slot_for(width: Micros) -> Micros:
    """For buckets of about that width."""
    return next((one for one in SLOTS if _SLOTS_A_BUCKET * one <= width), SLOTS[-1])


def before_slot(after: Micros, slot: Micros = SLOTS[0]) -> Micros:
    """The last instant before the first slot that begins after `after`."""
    return (after // slot + 1) * slot - 1


class Stretch(NamedTuple):
    """What was rolled up in one step."""

    upto: Position
    slot: Micros
    first: Position  # of one of its oldest events
    newest: Micros
    events: int
    cells: int
    size: int  # in bytes, roughly
    has_points: bool


@dataclass(frozen=True)
class Rollup:
    """Of a source's events that happened after `since`, and have positions up to `upto`."""

    view: SourceView
    recipe: Recipe
    since: Micros
    id: int
    generation: int
    upto: Position = 0
    stretches: tuple[Stretch, ...] = ()

    @property
    def has_points(self) -> bool:
        return any(one.has_points for one in self.stretches)

    @property
    def fields(self) -> set[str]:
        """Those that every cell has. Merged points have lost their type."""
        types = () if self.has_points else ("event_type",)
        return {"key_value", "source", *types, *self.recipe.labels, *self.recipe.coded}

    def after(self, since: Micros) -> "Rollup":
        since = max(self.since, before_slot(since))
        left = tuple(one for one in self.stretches if one.newest > since)
        return replace(self, since=since, stretches=left)


class RollupTables(ABC):
    lines: str
    numbers: str

    @property
    def generation(self) -> int:
        """It changes when the tables have lost their rows."""
        return 0

    @abstractmethod
    def insert(self, table: str, query: str, parameters: Sequence[Any]) -> None: ...

    @abstractmethod
    def prune(self, since: Mapping[int, Micros]) -> None:
        """Only the cells of these rollups that are after these times need to stay."""


class EventRollups:
    """Any thread may ask for covers. One alone may call the rest."""

    def __init__(self, database: Database, tables: RollupTables) -> None:
        self._database = database
        self._tables = tables
        self._rollups: dict[str, Rollup] = {}
        self._at_last_prune: list[Rollup] = []

    def current(self) -> dict[str, Rollup]:
        generation = self._tables.generation
        return {name: one for name, one in self._rollups.items() if one.generation == generation}

    def covers(
        self,
        selections: Iterable[Selection],
        width: Micros | None = None,
        fields: Collection[str] = (),
        until: Mapping[str, Micros] = {},
    ) -> dict[str, Cover]:
        """By source, the cells that can stand for selected events.

        `width` is that of the buckets to be filled, and `fields` are those to be read. A source's
        events after its time in `until` are left to be read one by one.
        """
        slot = slot_for(width) if width else SLOTS[0]
        rollups, found = self.current(), {}
        for selection in selections if not (width and width % slot) else ():
            needed = {*fields, *(one.field for one in selection.filters)}
            for view in selection.sources if not (selection.words or selection.after) else ():
                rollup = rollups.get(view.name)
                if rollup and rollup.view == view and needed <= rollup.fields:
                    end = min(filter(None, (selection.end, until.get(view.name))), default=None)
                    if cover := self._cover(rollup, replace(selection, end=end), slot):
                        found[view.name] = cover
        return found

    def begun(self, view: SourceView, recipe: Recipe, since: Micros) -> Rollup:
        """With nothing in it yet."""
        number = secrets.randbits(62)  # the nodes of a cluster share the tables
        return Rollup(view, recipe, before_slot(since), number, self._tables.generation)

    def extended(self, rollup: Rollup, upto: Position, slot: Micros) -> Rollup:
        """If this raises, some cells may have been stored, so the rollup has to be dropped."""
        selection = Selection((rollup.view,), rollup.since, after=rollup.upto, upto=upto)
        tables = self._tables
        lines, numbers = Query(selection), Query(selection)
        earlier = f"(FROM {tables.lines} WHERE rollup_id = {rollup.id:d})"
        for table, query, cells in (
            (tables.lines, lines, line_cells(lines, rollup.recipe, slot, earlier)),
            (tables.numbers, numbers, number_cells(numbers, rollup.recipe, slot)),
        ):
            if cells:
                sql = f"SELECT {rollup.id:d} AS rollup_id, {upto:d} AS upto, * FROM ({cells})"
                tables.insert(table, sql, query.parameters)
        new = f"WHERE rollup_id = {rollup.id:d} AND upto = {upto:d}"
        [(first, newest, events, count, characters, has_points)] = self._database.rows(
            f"""SELECT min(position), max(last_time), sum(events), count(*), sum(strlen(text)),
                       bool_or({IS_MERGED_POINT})
                FROM {tables.lines} {new}"""
        )
        if not count:
            return replace(rollup, upto=upto)
        [(measured,)] = self._database.rows(f"SELECT count(*) FROM {tables.numbers} {new}")
        size = count * _BYTES_A_LINE + characters + measured * _BYTES_A_NUMBER
        stretch = Stretch(upto, slot, first, newest, events, count, size, has_points)
        return replace(rollup, upto=upto, stretches=(*rollup.stretches, stretch))

    def publish(self, rollup: Rollup) -> None:
        self._rollups = self._rollups | {rollup.view.name: rollup}

    def drop(self, source: str) -> None:
        self._rollups = {name: one for name, one in self._rollups.items() if name != source}

    def prune(self) -> None:
        """Frees what had been dropped by the last call, as a query may still read the rest."""
        current = [*self.current().values()]
        self._tables.prune({one.id: one.since for one in (*current, *self._at_last_prune)})
        self._at_last_prune = current

    def _cover(self, rollup: Rollup, selection: Selection, slot: Micros) -> Cover | None:
        def is_selected(stretch: Stretch) -> bool:
            is_past = stretch.newest <= (selection.end or stretch.newest)
            return is_past and (selection.upto is None or stretch.upto <= selection.upto)

        since = max(rollup.since, before_slot(selection.start or 0, slot))
        recent = (one for one in rollup.stretches if one.newest > since)
        usable = [*takewhile(lambda one: one.slot <= slot and is_selected(one), recent)]
        if not usable:
            return None
        test = f"rollup_id = {rollup.id:d} AND upto <= {usable[-1].upto:d}"
        lines, numbers = (
            f"(FROM {table} WHERE {test} AND event_time > {since:d})"
            for table in (self._tables.lines, self._tables.numbers)
        )
        return Cover(lines, numbers, since, usable[-1].upto, slot, rollup.recipe, rollup.has_points)
