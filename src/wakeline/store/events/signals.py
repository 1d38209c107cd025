"""What moves an incident besides a threshold: an entity's silence, and a sender's word."""

from collections.abc import Collection
from dataclasses import replace

import msgspec

from wakeline.model.durations import Micros
from wakeline.model.episodes import Group, Sighting
from wakeline.model.events import Position
from wakeline.store.events.database import Database
from wakeline.store.events.rules import Rule, Slice, candidates, query_of, timely
from wakeline.store.events.sql import Query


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
    ) -> list[Sighting]:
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
        sightings = []
        for listed, last, newest, following, first_back in rows:
            group = tuple(listed)
            if first_back is not None and group in silent:
                sightings.append(Sighting(first_back, group, newest=first_back))
            if last + gap <= (following or until):
                sightings.append(Sighting(last + gap, group, True, True, newest, last))
                if following:
                    sightings.append(Sighting(following, group, newest=following))
        return sorted(sightings, key=lambda one: (one.at, not one.holds, one.group))

    def last_arrival(self, rule: Rule, group: Group, until: Micros) -> Micros | None:
        query = query_of(rule)
        is_it = f"[{rule.groups}] = {query.bind(list(group))}"
        [(last,)] = self._database.rows(
            f"""SELECT max(arrival) FROM {candidates(query, rule)}
                WHERE timely AND arrival <= {until:d} AND {is_it}""",
            query.parameters,
        )
        return None if last is None else int(last)

    def alerts(self, rule: Rule, events: Slice) -> list[Sighting]:
        """What senders said of their alerts. A resolution counts whatever the trigger's filters."""
        if not (senders := rule.senders):
            return []
        query = Query(
            replace(
                rule.selection, sources=senders, filters=(), after=events.after, upto=events.upto
            )
        )
        wanted = " AND ".join(map(query.test, rule.selection.filters)) or "true"
        groups = (
            f"coalesce({query.text(n)}, '') AS group_{i}" for i, n in enumerate(rule.group_by)
        )
        said = f"""(SELECT position, {rule.arrival} AS arrival, {", ".join(groups)},
                           labels['alert_id'] AS id, lower(labels['status']) AS status,
                           {wanted} AS wanted, {timely(rule)} AS timely FROM {query.events()})"""
        rows = self._database.rows(
            f"""WITH latest AS (
                    SELECT {rule.groups}, arrival, id, arg_max(status, position) AS status
                    FROM {said}
                    WHERE {events.is_new()} AND {events.is_known()} AND id <> ''
                      AND (status = 'resolved' OR (status = 'firing' AND wanted AND timely))
                    GROUP BY ALL
                )
                SELECT arrival, [{rule.groups}], list(id ORDER BY id) FILTER (status = 'firing'),
                       list(id ORDER BY id) FILTER (status = 'resolved')
                FROM latest GROUP BY arrival, {rule.groups}""",
            query.parameters,
        )
        return [
            Sighting(at, tuple(group), firing=tuple(firing or ()), resolved=tuple(resolved or ()))
            for at, group, firing, resolved in rows
        ]

    def last_firings(
        self, rule: Rule, upto: Position, since: Micros, probes: Collection[tuple[str, Micros]]
    ) -> dict[tuple[str, Micros], Position]:
        """For each sender's alert and time, the last event by then that said that it is firing."""
        query = Query(replace(rule.selection, sources=rule.senders, start=since, upto=upto))
        listed = msgspec.json.encode([{"id": one, "seen": at} for one, at in probes]).decode()
        rows = self._database.rows(
            f"""SELECT id, seen, max(position)
                FROM (SELECT position, {rule.arrival} AS arrival, labels['alert_id'] AS id
                      FROM {query.events()} WHERE lower(labels['status']) = 'firing')
                JOIN (SELECT p.id AS id, p.seen AS seen FROM unnest(from_json(
                          {query.bind(listed)}, '[{{"id": "VARCHAR", "seen": "BIGINT"}}]')) AS t(p))
                     USING (id)
                WHERE arrival <= seen GROUP BY id, seen""",
            query.parameters,
        )
        return {(one, at): position for one, at, position in rows}
