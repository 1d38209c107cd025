"""The Overview's figures and a hand-over's lists, over a full history, on SQLite and Postgres."""

import random
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import psycopg
import rig

sys.path.append(str(Path(__file__).parents[1]))

from tests.support.postgres import PostgresServer
from wakeline.model.durations import DAY, HOUR, MINUTE
from wakeline.model.episodes import Note
from wakeline.model.firings import Firing, Grounds
from wakeline.model.incidents import Incident
from wakeline.model.outlines import Origin
from wakeline.model.records import Feedback, Record
from wakeline.store.control.audit import AuditEntry
from wakeline.store.control.incidents import Decision
from wakeline.store.control.postgres import PostgresDatabase
from wakeline.store.control.store import ControlStore

INCIDENTS, AT_ONCE, WITH_FEEDBACK = 100_000, 1000, 2000
NOW, PERIOD = 20_000 * DAY, 30 * DAY


def fill(control):
    """Each incident is acknowledged and resolved within the period, and has one firing."""
    draw, grounds = random.Random(0), Grounds({}, {}, None, 0, 0)
    for first in range(0, INCIDENTS, AT_ONCE):
        incidents, messages = [], []
        for number in range(first, first + AT_ONCE):
            at, name = NOW - PERIOD + number * PERIOD // INCIDENTS, f"{draw.getrandbits(64):x}"
            project, trigger = f"project-{number % 4}", f"trigger-{draw.randrange(50)}"
            one = Incident(name, project, trigger, "web", at, "web", "critical", [Origin("web")])
            one.firings, one.wakes, one.notes = 1, 1, [Note(at, "joined", "x" * 80)] * 8
            one.acknowledged_at = at + draw.randrange(10 * MINUTE)
            one.resolved_at = at + draw.randrange(HOUR)
            incidents.append(one)
            firing = Firing(name, trigger, project, "web", "k", at, grounds, name, body=b"x" * 4000)
            messages.append((firing, []))
        control.incidents.commit(Decision(incidents=incidents, messages=messages))
        for one in incidents[: WITH_FEEDBACK * AT_ONCE // INCIDENTS]:
            said = Feedback(NOW, "ada", first_was_right=draw.random() < 0.8)
            record = Record(one.id, one.project, one.opened_at, feedback=said)
            control.records.change(record, lambda _: None, AuditEntry(NOW, *"abcdef"))


def measure(name, place, settle=lambda: None):
    with closing(ControlStore(place)) as control:
        fill(control)
        settle()
        reports = control.reports
        calls = {
            "the figures": partial(reports.figures, NOW - PERIOD, None, [], 5),
            "the figures of a project": partial(reports.figures, NOW - PERIOD, "project-1", [], 5),
            "what is open": partial(reports.still_open, None, 100),
            "what resolved in 12h": partial(reports.resolved, NOW - 12 * HOUR, None, 100),
        }
        rig.report({f"{name}: {k}, ms": rig.median_milliseconds([c] * 9) for k, c in calls.items()})


def vacuum(server):
    """As autovacuum would have done in the course of a month."""
    with psycopg.connect(server.dsn(), autocommit=True) as connection:
        connection.execute("VACUUM ANALYZE")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        measure("SQLite", Path(temporary, "control.sqlite"))
    with PostgresServer() as postgres:
        postgres.create()
        postgres.start()
        measure("Postgres", PostgresDatabase(postgres.dsn(), "bench"), partial(vacuum, postgres))
