from contextlib import closing

import pytest

from wakeline.model.episodes import Note
from wakeline.model.firings import Firing, Grounds
from wakeline.model.incidents import Incident
from wakeline.model.outlines import Origin
from wakeline.model.records import Feedback, Record
from wakeline.store.control.audit import AuditEntry
from wakeline.store.control.incidents import Decision
from wakeline.store.control.postgres import PostgresDatabase
from wakeline.store.control.reports import Figures, Noise, Timing
from wakeline.store.control.store import ControlStore


@pytest.fixture(params=["sqlite", "postgres"])
def control(request, tmp_path):
    place = tmp_path / "control.sqlite"
    if request.param == "postgres":
        place = PostgresDatabase(request.getfixturevalue("database").dsn, "test")
    with closing(ControlStore(place)) as store:
        yield store


def incident(name, opened_at, project="shop", **state):
    return Incident(name, project, "errors", "k", opened_at, "\0", "info", [Origin("k")], **state)


def test_figures_count_a_merged_incident_once_and_only_the_period_and_project(control):
    taken_twice = [Note(110, "acknowledged", "ada"), Note(190, "acknowledged", "bob")]
    incidents = [
        incident("old", 99, firings=50, wakes=1, resolved_at=400),
        incident("a", 100, firings=6, wakes=1, resolved_at=200, notes=taken_twice),
        incident("b", 100, firings=3, wakes=1, resolved_at=101, merged_into="a"),
        incident("c", 100, firings=3, wakes=1, resolved_at=900, acknowledged_at=130),
        incident("d", 300, firings=7, resolved_at=500),
        incident("e", 310),
        incident("theirs", 100, "other", firings=1, wakes=1),
    ]
    grounds = Grounds({}, {}, None, 0, 0)
    fired = [
        *[("errors", "shop", 100, {})] * 2,
        *[("latency", "shop", 150, {})] * 3,
        *[("daily", "shop", 150, {}), ("errors", "shop", 99, {}), ("errors", "other", 100, {})],
        *[("errors", "shop", 100, more) for more in ({"per": "incident"}, {"notice": "resolved"})],
    ]
    messages = [
        (Firing(str(n), trigger, project, "k", "kind", at, grounds, **more), [])
        for n, (trigger, project, at, more) in enumerate(fired)
    ]
    control.incidents.commit(Decision(incidents=incidents, messages=messages))
    verdicts = {"a": True, "c": False, "d": None, "pruned": True, "theirs": True}
    for name, was_right in verdicts.items():
        said = Feedback(0, "ada", first_was_right=was_right)
        record = Record(name, "other" if name == "theirs" else "shop", 100)
        control.records.change(
            record, lambda one, said=said: setattr(one, "feedback", said), AuditEntry(0, *"abcdef")
        )

    reports = control.reports
    noisiest = [Noise("latency", 3, 0), Noise("errors", 2, 4)]
    assert reports.figures(100, "shop", ["daily"], 5) == Figures(
        4, 2, 1, 9, 3, Timing(2, 20), Timing(3, 200), noisiest
    )
    assert reports.figures(100, None, [], 1)[:5] == (5, 3, 2, 10, 4)
    assert reports.figures(999, None, [], 1) == (0, 0, 0, 0, 0, (0, None), (0, None), [])
    assert reports.still_open(None, 1) == (["theirs"], 2)
    assert reports.resolved(101, "shop", 3) == (["c", "d", "old"], 4)
