"""Which services the events name, and which of them calls which."""

from collections.abc import Sequence
from typing import NamedTuple

from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.selection import Selection
from wakeline.store.events.database import Database
from wakeline.store.events.sql import Query

_MAX_CALLS = 5_000


class KeyCount(NamedTuple):
    source: str
    key: str
    event_type: str
    events: int
    newest: Micros  # event time
    arrival: Micros  # of the last to arrive
    position: Position  # of that one
    keys: int  # how many the source has


class FieldCall(NamedTuple):
    caller: str
    callee: str
    arrival: Micros


class SpanFields(NamedTuple):
    """Where a source's spans have each part."""

    service: str
    span: str
    parent: str
    trace: str | None = None
    peer: str | None = None
    duration_ms: str | None = None


class SpanCall(NamedTuple):
    """Spans of one service with one peer, and their children in one service."""

    source: str
    caller: str
    peer: str  # empty if they name none
    child_source: str  # empty if they have no child
    callee: str
    is_nested: bool  # the children are client spans too
    arrival: Micros
    first_end: Micros
    position: Position  # of one of the spans
    child_position: Position


class EventCalls:
    def __init__(self, database: Database) -> None:
        self._database = database

    def keys(self, selection: Selection, limit: int, seconds: float) -> list[KeyCount]:
        """Each source's `limit` most frequent keys, with a row for each event type."""
        query = Query(selection)
        # With FILTER in place of CASE, DuckDB takes 25 times as long over 100,000 keys.
        rows = self._database.rows(
            f"""WITH typed AS (
                    SELECT source, key, event_type, count(*) AS total, max(event_time) AS newest,
                           max(arrival) AS arrived, max(position) AS last
                    FROM {query.events()} GROUP BY ALL
                ), ranked AS (
                    SELECT *, row_number() OVER (PARTITION BY source, key
                                                 ORDER BY total DESC, event_type) AS place
                    FROM typed)
                SELECT source, key, event_type, total, newest, arrived, last,
                       sum(CASE WHEN place = 1 THEN 1 ELSE 0 END) OVER (PARTITION BY source)::BIGINT
                FROM ranked WHERE place <= 4
                QUALIFY row_number() OVER (PARTITION BY source
                                           ORDER BY place, total DESC, key) <= {limit:d}
                ORDER BY source, total DESC, key, event_type""",
            query.parameters,
            seconds,
        )
        return [KeyCount(*row) for row in rows]

    def start_of_newest(self, selection: Selection, count: int, seconds: float) -> Micros:
        """The time of the oldest among the newest `count` events."""
        query = Query(selection)
        [(start,)] = self._database.rows(
            f"""SELECT min(event_time) FROM (SELECT event_time FROM {query.events()}
                                             ORDER BY event_time DESC LIMIT {count:d})""",
            query.parameters,
            seconds,
        )
        return int(start or 0)

    def in_fields(
        self, selection: Selection, caller: str, callee: str, limit: int, seconds: float
    ) -> list[FieldCall]:
        """The pairs that two fields name in up to `limit` events, the most frequent first."""
        query = Query(selection)
        rows = self._database.rows(
            f"""SELECT caller, callee, max(arrival)
                FROM (SELECT {query.text(caller)} AS caller, {query.text(callee)} AS callee, arrival
                      FROM {query.events()} LIMIT {limit:d})
                WHERE caller != callee AND caller != '' AND callee != '' GROUP BY caller, callee
                ORDER BY count(*) DESC, caller, callee LIMIT {_MAX_CALLS}""",
            query.parameters,
            seconds,
        )
        return [FieldCall(*row) for row in rows]

    def in_spans(
        self, parts: Sequence[tuple[Selection, SpanFields]], limit: int, seconds: float
    ) -> list[SpanCall]:
        """Of up to `limit` spans of each part. Those with children come first, then by number."""
        query = Query(parts[0][0])
        spans = []
        for query.selection, fields in parts:
            service, span, parent, trace, peer = (
                f"coalesce({query.text(name)}, '')" if name else "''" for name in fields[:5]
            )
            took = f"coalesce({query.number(fields.duration_ms)}, 0)" if fields.duration_ms else "0"
            spans.append(
                f"""FROM (SELECT source, position, arrival, {service} AS service, {span} AS span,
                                 {parent} AS parent, {trace} AS trace, {peer} AS peer,
                                 event_time + (least({took}, 1e9) * 1000)::BIGINT AS ended
                          FROM {query.events()} LIMIT {limit:d})"""
            )
        rows = self._database.rows(
            f"""WITH spans AS MATERIALIZED ({" UNION ALL ".join(spans)}), pairs AS (
                    SELECT above.source AS own_source, above.service AS caller,
                           above.peer AS address, coalesce(below.source, '') AS child_source,
                           coalesce(below.service, '') AS callee,
                           coalesce(below.peer, '') != '' AS is_nested, above.arrival AS arrived,
                           above.ended AS own_end, above.position AS own_position,
                           coalesce(below.position, 0) AS child_position
                    FROM spans AS above LEFT JOIN (FROM spans WHERE parent != '') AS below
                      ON below.parent = above.span AND below.trace = above.trace)
                SELECT own_source, caller, address, child_source, callee, is_nested, max(arrived),
                       min(own_end), max(own_position), max(child_position)
                FROM pairs WHERE address != '' OR (callee != '' AND callee != caller)
                GROUP BY own_source, caller, address, child_source, callee, is_nested
                ORDER BY callee = '', count(*) DESC, max(own_position), max(child_position)
                LIMIT {_MAX_CALLS}""",
            query.parameters,
            seconds,
        )
        return [SpanCall(*row) for row in rows]
