"""Incidents' records. Any node may write one, so each change holds its row's lock."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, delete, exists, func, select

from wakeline.model.durations import Micros
from wakeline.model.incidents import Incident
from wakeline.model.records import Assessment, Record
from wakeline.store.control.audit import AuditEntry, note
from wakeline.store.control.database import (
    ControlDatabase,
    fetch_states,
    in_chunks,
    insert_new,
    row_of,
    upsert,
)
from wakeline.store.control.schema import incidents, records
from wakeline.store.control.slack import watch_threads

_MOST_COMPARED = 100


class RecordRows:
    def __init__(self, database: ControlDatabase) -> None:
        self._database = database

    def get(self, incident: str) -> Record | None:
        return self.get_all([incident]).get(incident)

    def get_all(self, ids: Collection[str]) -> dict[str, Record]:
        """By incident. One that no briefing and nobody has written of has none."""
        queries = (
            select(records.c.state).where(records.c.incident.in_(some))
            for some in in_chunks(list(ids))
        )
        return {
            one.incident: one
            for query in queries
            for one in fetch_states(self._database, query, Record)
        }

    def change(self, blank: Record, edit: Callable[[Record], None], audit: AuditEntry) -> Record:
        """`blank` stands in if the incident has no record yet."""
        with self._database.write() as connection:
            [record] = _locked(connection, [blank]).values()
            edit(record)
            upsert(connection, records, [_row(record)])
            note(connection, [audit])
            watch_threads(connection, record.incident)
        return record

    def assess(self, assessed: Sequence[tuple[Incident, Assessment]]) -> None:
        """Keeps each assessment that is better than the one that its incident has."""
        with self._database.write() as connection:
            found = _locked(connection, [blank_record(incident) for incident, _ in assessed])
            changed = {}
            for incident, assessment in assessed:
                if (record := found[incident.id]).is_improved_by(assessment):
                    record.assessment, changed[incident.id] = assessment, record
            upsert(connection, records, [*map(_row, changed.values())])

    def with_keys(
        self, project: str, keys: Collection[str], open_before: Micros | None
    ) -> list[Record]:
        """For each key, some with such a fingerprint: those that teach, and then the newest.

        One whose incident is open counts only if it teaches or was opened before `open_before`,
        and never if that is None.
        """
        own = records.c
        counts = ~exists().where(incidents.c.id == own.incident, incidents.c.resolved_at.is_(None))
        if open_before is not None:
            counts = own.teaches | (own.opened_at < open_before) | counts
        order = own.teaches.desc(), own.opened_at.desc()
        place = func.row_number().over(partition_by=own.fingerprint, order_by=order)
        ranked = select(own.incident, place.label("place")).filter_by(project=project)
        found = ranked.where(own.fingerprint.in_(keys), counts).subquery()
        best = select(found.c.incident).where(found.c.place <= _MOST_COMPARED)
        return fetch_states(self._database, select(own.state).where(own.incident.in_(best)), Record)


def blank_record(incident: Incident) -> Record:
    return Record(incident.id, incident.project, incident.opened_at)


def merge_records(connection: Connection, decided: Mapping[str, Incident]) -> None:
    """What was said of an incident that is merged goes with it."""
    if not (merged := [one for one in decided.values() if one.merged_into in decided]):
        return
    kept = {one.id: _end_of_merges(one, decided) for one in merged}
    found = _locked(connection, map(blank_record, (*merged, *kept.values())))
    for gone, into in kept.items():
        found[into.id].absorb(found.pop(gone))
    upsert(connection, records, [*map(_row, found.values())])
    connection.execute(delete(records).where(records.c.incident.in_(kept)))


def _end_of_merges(incident: Incident, decided: Mapping[str, Incident]) -> Incident:
    while into := decided.get(incident.merged_into or ""):
        incident = into
    return incident


def _locked(connection: Connection, blanks: Iterable[Record]) -> dict[str, Record]:
    """In the order of their ids, or two writers could deadlock."""
    by_id = dict(sorted({one.incident: one for one in blanks}.items()))
    connection.execute(insert_new(connection, records), [*map(_row, by_id.values())])
    query = select(records.c.state).where(records.c.incident.in_(by_id))
    states = connection.scalars(query.order_by(records.c.incident).with_for_update())
    return {state["incident"]: msgspec.convert(state, Record) for state in states}


def _row(record: Record) -> dict[str, Any]:
    return row_of(record, "incident", "project", "opened_at") | {
        "fingerprint": record.fingerprint.key if record.fingerprint else None,
        "teaches": record.teaches,
        "first_was_right": record.feedback.first_was_right if record.feedback else None,
    }
