"""The soak test is worth only as much as its ledger notices."""

import pytest

from tests.soak.ledger import Holdings, Ledger

FIRING = {"dispatch_id": "d1", "trigger": "spike", "key": "web", "delivered": 1}
INCIDENT = {"incident_id": "i1", "origin": "pg", "entities": 3, "state": "resolved"}


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda _, held: held.events["hook"].clear(), "hook: events lost"),
        (lambda _, held: held.events["hook"].update(["a"]), "hook: events doubled"),
        (lambda _, held: held.events["hook"].update(["c"]), "hook: events never sent"),
        (lambda _, held: held.firings.append(FIRING), "firings doubled"),
        (lambda ledger, _: ledger.due.add(("spike", "db")), "firings missed"),
        (lambda ledger, _: ledger.due.clear(), "firings without cause"),
        (lambda ledger, _: ledger.bodies["d1"].add(b"other"), "dispatches with two bodies"),
        (lambda ledger, _: ledger.bodies["d2"].add(b"body"), "dispatches of no firing"),
        (lambda ledger, _: ledger.accepted["agent"].clear(), "firings not delivered to agent"),
        (lambda ledger, _: ledger.wakes.clear(), "incidents that woke nobody"),
        (lambda ledger, _: ledger.wakes["i1"].add("w2"), "incidents that woke twice"),
        (lambda ledger, _: ledger.wakes["i2"].add("w2"), "wakes of no incident"),
        (
            lambda _, held: held.incidents[0].update(entities=2),
            "outages that no incident holds whole",
        ),
        (lambda _, held: held.incidents.append(INCIDENT), "outages with two incidents"),
        (lambda _, held: held.incidents[0].update(state="open"), "outages not resolved"),
        (lambda ledger, _: ledger.notices.clear(), "outages without their one notice"),
    ],
)
def test_each_broken_promise_is_named(spoil, fault):
    ledger, held = Ledger(), Holdings(firings=[FIRING], incidents=[dict(INCIDENT)])
    ledger.offered["hook"], ledger.owed["hook"] = {"a", "b"}, {"a"}
    ledger.due.add(("spike", "web"))
    ledger.bodies["d1"].add(b"body")
    ledger.accepted["agent"] = {"d1"}
    ledger.outages, ledger.wakes["i1"], ledger.notices["i1"] = {"pg"}, {"w1"}, {"n1"}
    held.events["hook"]["a"] = 1
    assert ledger.faults(held) == []
    spoil(ledger, held)
    assert [found.partition(": 1,")[0] for found in ledger.faults(held)] == [fault]
