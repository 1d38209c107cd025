"""What moves an incident besides a threshold: an entity's silence, and a sender's word."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from wakeline.model.durations import Micros
from wakeline.model.episodes import Group, Observation
from wakeline.model.events import Position
from wakeline.model.selection import Selection
from wakeline.store.events.database import Database
from wakeline.store.events.fragments import is_at, text_table
from wakeline.store.events.rules import Rule, Slice, candidates, query_of, timely
from wakeline.store.events.sql import Query

_SAID = "labels['alert_id'] AS id, lower(labels['status']) AS status"


class Message(NamedTuple):
    """A sender's word that an alert is firing, or has resolved."""

    position: Position
    source: str
    time: Micros
    arrival: Micros
    id: str
    is_firing: bool
    severity: str
    is_new: bool  # its sender says that it is no reminder
    group: Group


class Heard(NamedTuple):
    """The latest that was said of an alert, by the sender's own times. 0 stands for nothing."""

    fired: Micros
    resolved: Micros
    resolved_at: Micros  # when that resolution first arrived


class EventSignals:
    def __init__(self, database: Database) -> None:
        self._database = database

    def absences(
        self,
        rule: Rule,
        since: Micros,
        until: Micros,
        upto: Position,
        silent: Collection[Group],
    ) -> list[Observation]:
        """Entities whose silence reached the rule's window in `(since, until]`, and their returns.

        `silent` are those that were absent at `since`. It goes by arrival, so an entity is there
        as long as anything of it comes in.
        """
        query, gap = query_of(rule, upto=upto), rule.window
        # No gap of that length fits inside a bucket of that length.
        rows = self._database.rows(
            f"""WITH buckets AS (
                    SELECT {rule.groups}, min(arrival) AS first, max(arrival) AS last,
                           min(arrival) FILTER (arrival > {since:d}) AS back,
                           max(event_time) AS newest
                    FROM {candidates(query, rule)}
                    WHERE timely AND arrival > {since - gap:d} AND arrival <= {until:d}
                    GROUP BY {rule.groups}, arrival // {gap:d}
                )
                SELECT [{rule.groups}], last, newest, lead(first) OVER later AS next,
                       if(back = min(back) OVER later, back, NULL) AS first_back
                FROM buckets WINDOW later AS (PARTITION BY {rule.groups} ORDER BY first)
                QUALIFY last + {gap:d} <= coalesce(next, {until:d})
                     OR (first_back IS NOT NULL AND {bool(silent)})""",
            query.parameters,
        )
        observations = []
        for listed, last, newest, following, first_back in rows:
            group = tuple(listed)
            if first_back is not None and group in silent:
                observations.append(Observation(first_back, group, newest=first_back))
            if last + gap <= (following or until):
                observations.append(Observation(last + gap, group, True, True, newest, last))
                if following:
                    observations.append(Observation(following, group, newest=following))
        return sorted(observations, key=lambda one: (one.at, not one.holds, one.group))

    def last_arrival(self, rule: Rule, group: Group, until: Micros) -> Micros | None:
        query = query_of(rule)
        is_it = f"[{rule.groups}] = {query.bind(list(group))}"
        [(last,)] = self._database.rows(
            f"""SELECT max(arrival) FROM {candidates(query, rule)}
                WHERE timely AND arrival <= {until:d} AND {is_it}""",
            query.parameters,
        )
        return None if last is None else int(last)

    def messages(self, rule: Rule, events: Slice) -> list[Message]:
        """What senders said of their alerts. A resolution counts whatever the trigger's filters."""
        if not (senders := rule.senders):
            return []
        query = Query(Selection(senders, after=events.after, upto=events.upto))
        wanted = " AND ".join(map(query.test, rule.selection.filters)) or "true"
        groups = ", ".join(f"coalesce({query.text(name)}, '')" for name in rule.group_by)
        rows = self._database.rows(
            f"""SELECT position, source, event_time, arrival, id, status, severity, is_new, names
                FROM (SELECT position, source, event_time, {rule.arrival} AS arrival, {_SAID},
                             coalesce(labels['severity'], '') AS severity, [{groups}] AS names,
                             coalesce(labels['alert_episode'], '') = 'new' AS is_new,
                             {wanted} AS wanted, {timely(rule)} AS timely FROM {query.events()})
                WHERE {events.is_new()} AND {events.is_known()} AND id <> ''
                  AND (status = 'resolved' OR (status = 'firing' AND wanted AND timely))
                ORDER BY arrival, position""",
            query.parameters,
        )
        return [
            Message(
                position, source, time, at, alert, said == "firing", severity, new, tuple(group)
            )
            for position, source, time, at, alert, said, severity, new, group in rows
        ]

    def heard(
        self, rule: Rule, events: Slice, ids: Collection[str], since: Micros
    ) -> dict[str, Heard]:
        """What had arrived of these alerts after `since`, and before the slice."""
        query = Query(Selection(rule.senders, upto=events.upto))
        wanted = text_table(query, ["id"], ([one] for one in sorted(ids)))
        rows = self._database.rows(
            f"""SELECT id, event_time, status = 'firing', min(arrival)
                FROM (SELECT position, event_time, {rule.arrival} AS arrival, {_SAID}
                      FROM {query.events()})
                JOIN {wanted} USING (id)
                WHERE arrival > {since:d} AND NOT {events.is_new()}
                  AND (status = 'resolved' OR (status = 'firing' AND event_time < arrival))
                GROUP BY id, event_time, status ORDER BY id, event_time, status""",
            query.parameters,
        )
        found: dict[str, Heard] = {}
        for alert, time, is_firing, arrival in rows:
            last = found.get(alert, Heard(0, 0, 0))
            found[alert] = (
                last._replace(fired=time) if is_firing else Heard(last.fired, time, arrival)
            )
        return found

    def labels_at(
        self, rule: Rule, positions: Collection[Position], names: Sequence[str]
    ) -> dict[Position, dict[str, str | None]]:
        """Of senders' messages."""
        query = Query(Selection(rule.senders))
        rows = self._database.rows(
            f"""SELECT position, {", ".join(map(query.text, names))} FROM {query.events()}
                WHERE {is_at(query, positions)}""",
            query.parameters,
        )
        return {position: dict(zip(names, values, strict=True)) for position, *values in rows}
