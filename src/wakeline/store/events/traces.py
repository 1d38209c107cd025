"""Spans: how each operation usually goes, which went badly of late, and their whole traces."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from wakeline.model.durations import MINUTE, SECOND, Micros
from wakeline.model.events import LONG_SPAN_MS, Position
from wakeline.model.selection import Selection
from wakeline.store.events.database import Database
from wakeline.store.events.fragments import is_at
from wakeline.store.events.sql import Query

SLOW = "(slow)"  # in place of a kind of error
_OPERATION = "key, env, name, peer"
_TRACE = "labels['trace_id']"
_MOST_ROWS = 10_000
_MOST_SPANS = 30_000
_STRETCH = 10 * SECOND
_EXAMPLES = 3  # of each stretch


class SpanOperation(NamedTuple):
    key: str
    env: str
    name: str
    peer: str  # what it calls, if it is a client's


class Usual(NamedTuple):
    median_ms: float
    tail_ms: float  # the 90th percentile
    failing: float  # as a share


class Outcomes(NamedTuple):
    """The spans of one operation that went the same way, within some seconds."""

    operation: SpanOperation
    kind: str | None  # the start of the error's text, SLOW, or None for those that went well
    spans: int
    first: Micros
    last: Micros
    examples: list[Position]


class Span(NamedTuple):
    position: Position
    trace: str
    id: str
    parent: str
    operation: SpanOperation
    time: Micros
    arrival: Micros
    duration_ms: float
    failure: str | None  # its kind, as in `Outcomes`
    error: str
    version: str


class EventTraces:
    def __init__(self, database: Database) -> None:
        self._database = database

    def senders(self, selection: Selection, seconds: float) -> dict[str, int]:
        """The number of spans of each key."""
        query = Query(selection)
        return dict(
            self._database.rows(
                f"""SELECT key, count(*) AS spans FROM {query.events()} WHERE event_type = 'span'
                    GROUP BY key ORDER BY spans DESC, key LIMIT {_MOST_ROWS}""",
                query.parameters,
                seconds,
            )
        )

    def usual(
        self, selection: Selection, share: float, seconds: float
    ) -> dict[SpanOperation, Usual]:
        """From that share of each minute. The better minutes count, so trouble does not."""
        query = Query(selection)
        rows = self._database.rows(
            f"""SELECT {_OPERATION}, quantile_disc(middle, 0.25), quantile_disc(tail, 0.25),
                       quantile_disc(failing, 0.5)
                FROM (SELECT {_OPERATION}, count(*) AS spans,
                             quantile_disc(duration, 0.5) AS middle,
                             quantile_disc(duration, 0.9) AS tail,
                             avg((failure IS NOT NULL)::INTEGER) AS failing
                      FROM {_spans(query)} WHERE event_time % {MINUTE} < {round(share * MINUTE)}
                      GROUP BY {_OPERATION}, event_time // {MINUTE})
                GROUP BY {_OPERATION} ORDER BY sum(spans) DESC, {_OPERATION} LIMIT {_MOST_ROWS}""",
            query.parameters,
            seconds,
        )
        return {SpanOperation(*row[:4]): Usual(*row[4:]) for row in rows}

    def outcomes(
        self, selection: Selection, slow_ms: Mapping[SpanOperation, float], seconds: float
    ) -> list[Outcomes]:
        """A span is slow beyond its operation's entry in `slow_ms`. Bad outcomes come first."""
        query = Query(selection)
        listed = [{"o": operation, "ms": limit} for operation, limit in slow_ms.items()]
        shape = '[{"o": ["VARCHAR"], "ms": "DOUBLE"}]'
        limits = f"""SELECT p.o[1] AS key, p.o[2] AS env, p.o[3] AS name, p.o[4] AS peer, p.ms AS ms
                     FROM unnest(from_json(
                         {query.bind(msgspec.json.encode(listed).decode())}, '{shape}')) AS t(p)"""
        rows = self._database.rows(
            f"""SELECT {_OPERATION}, kind, count(*) AS spans, min(event_time) AS earliest,
                       max(event_time), max(position, {_EXAMPLES})
                FROM (SELECT {_OPERATION}, position, event_time,
                             coalesce(failure, if(duration > ms, '{SLOW}', NULL)) AS kind
                      FROM {_spans(query)} LEFT JOIN ({limits}) AS limits USING ({_OPERATION}))
                GROUP BY {_OPERATION}, kind, if(kind IS NULL, 0, event_time // {_STRETCH})
                ORDER BY kind IS NULL, spans DESC, {_OPERATION}, kind, earliest
                LIMIT {_MOST_ROWS}""",
            query.parameters,
            seconds,
        )
        return [Outcomes(SpanOperation(*row[:4]), *row[4:]) for row in rows]

    def around(
        self, selection: Selection, positions: Sequence[Position], seconds: float
    ) -> list[Span]:
        """All selected spans of the traces that have an event at one of these positions."""
        if not positions:
            return []
        query = Query(selection)
        wanted = f"""{_TRACE} IN (
            SELECT {_TRACE} FROM {query.events()} WHERE {is_at(query, positions)})"""
        rows = self._database.rows(
            f"""SELECT position, trace, span, parent, {_OPERATION}, event_time, arrival, duration,
                       failure, error, version
                FROM {_spans(query, wanted)} ORDER BY trace, position LIMIT {_MOST_SPANS}""",
            query.parameters,
            seconds,
        )
        spans = (Span(*row[:4], SpanOperation(*row[4:8]), *row[8:]) for row in rows)  # type: ignore[call-arg]
        return [_from_its_start(span) for span in spans]


def _from_its_start(span: Span) -> Span:
    is_timed_by_its_end = span.duration_ms > LONG_SPAN_MS
    return (
        span._replace(time=span.time - round(span.duration_ms * 1000))
        if is_timed_by_its_end
        else span
    )


def _spans(query: Query, test: str = "true") -> str:
    """The test comes first, so that only the spans that pass it have their labels looked up."""
    names = {"env": "env", "name": "operation", "peer": "peer", "error": "error"}
    names |= {"version": "version"}
    names |= {"trace": "trace_id", "span": "span_id", "parent": "parent_span_id"}
    columns = (f"coalesce(labels['{label}'], '') AS {column}" for column, label in names.items())
    # An exception's type, or a message's words up to the first thing that may vary.
    kind = "regexp_extract(coalesce(labels['error'], ''), '^[A-Za-z_. ]{0,60}')"
    return f"""(SELECT position, event_time, arrival, key, {", ".join(columns)},
                       coalesce(numbers['duration_ms'], 0) AS duration,
                       if(labels['status'] = 'error', {kind}, NULL) AS failure
                FROM {query.events()} WHERE event_type = 'span' AND {test})"""
