from lab.recording import Cause, Period, Recording, Wake
from lab.score import miscounted, misremembered, paired, print_table, rank, states_evidence

PAYMENTS = Cause("payments", ["payments", "shop/payments"], ["KeyError", r"1\.1\.0"])
SEARCH = Cause("search", ["search"], ["corvid"])


def wake(*entities, at=0, lines=(), title="", earlier=(), payload=""):
    changes = [{"text": line} for line in lines]
    suspects = [{"entity": entity, "changes": changes} for entity in entities]
    briefing = {"suspects": suspects, "earlier": [{"incident_id": one} for one in earlier]}
    return Wake(
        at, {"incident_id": f"inc_{at}", "title": title, "payload": payload, "briefing": briefing}
    )


def period(name, began, *causes):
    return Period(name, began, began + 2, began + 50, began + 100, list(causes), ["errors web"])


def test_a_cause_is_ranked_under_any_of_its_keys():
    assert rank(PAYMENTS, wake("web", "shop/payments", "payments")) == 2
    assert rank(PAYMENTS, wake("payments-worker")) is None


def test_the_first_suspect_must_be_the_cause_and_state_all_the_evidence():
    lines = ["KeyError: 'EUR'", "deployed 1.1.0"]
    assert states_evidence(PAYMENTS, wake("payments", lines=lines))
    assert not states_evidence(PAYMENTS, wake("payments", lines=lines[:1]))
    assert not states_evidence(PAYMENTS, wake("web", "payments", lines=lines))


def test_each_cause_gets_a_wake_of_its_own_among_the_first():
    first, second = wake("search", "payments"), wake("web", "payments")
    assert paired([PAYMENTS, SEARCH], [first, second]) == [(PAYMENTS, second), (SEARCH, first)]
    assert paired([PAYMENTS, SEARCH], [first]) == [(PAYMENTS, None), (SEARCH, first)]
    assert paired([SEARCH], [second, first]) == [(SEARCH, second)]


def test_a_missing_or_extra_wake_is_a_miscount():
    periods = [period("calm", 0), period("right", 100, SEARCH)]
    periods += [period("twice", 200, SEARCH), period("half", 300, PAYMENTS, SEARCH)]
    wakes = [wake(at=at) for at in (99, 100, 210, 290, 310)]
    assert [one.name for one in miscounted(Recording(periods, wakes))] == ["calm", "twice", "half"]


def test_only_a_repeat_names_an_earlier_incident_and_it_must_give_the_fix():
    names = ("first", "other", "repeat", "forgetful", "no_fix")
    periods = [period(name, 100 * number, PAYMENTS) for number, name in enumerate(names)]
    periods[0].fix = "Rolled back"
    for one in periods[2:]:
        one.repeats = "first"
    told = {"earlier": ["inc_0"], "payload": "Its fix: Rolled back"}
    wakes = [wake(at=0), wake(at=100, **told), wake(at=200, **told), wake(at=300)]
    wakes.append(wake(at=400, earlier=["inc_0"]))
    wrong = misremembered(Recording(periods, wakes))
    assert [one.name for one in wrong] == ["other", "forgetful", "no_fix"]


def test_a_kept_run_prints_its_table(tmp_path, capsys):
    woken = wake("search", at=109, lines=["corvid"], title="search: [slow]")
    Recording([period("calm", 0), period("heavy", 100, SEARCH)], [woken]).save(tmp_path)
    print_table(Recording.load(tmp_path))
    rows = [line.replace(" ", "") for line in capsys.readouterr().out.splitlines()]
    assert "|heavy|1|1(1)|search|7|1|yes||search:[slow]|" in rows
    assert "|calm|1|0(0)|||||||" in rows
