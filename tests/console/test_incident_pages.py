from tests.support.server import SERVICE, SPIKE, VALUE, eventually
from tests.support.traces import Shop
from wakeline.model.errors import QueryTooCostly
from wakeline.triggers import backtest

TITLE = "checkout: spike (max(value) > 0 over 1m)"


def facts(tab):
    terms = zip(tab.page.all("dt"), tab.page.all("dd"), strict=True)
    return {term.text: value.text for term, value in terms}


async def spikes(server, *values):
    for value in values:
        await server.send({"service": "checkout", "value": value})
        await server.judged()
        server.clock.advance("2m")


async def test_an_incident_tells_its_history_and_how_it_ended(server, tab):
    await server.webhook()
    await server.trigger()
    await server.post(
        "/subscribe", {"trigger": "spike", "url": server.mock().url, "resolved": True}
    )
    await spikes(server, 1, 1, 1)
    await tab.open("/incidents")
    assert "Held back by the cooldown until Mar 4 10:05:00" in await tab.follow(TITLE)
    server.clock.advance("10m")
    await server.judged()
    assert "It had already resolved" in await tab.press("Acknowledge")
    assert "Resolved as the condition was clear" in tab.text and facts(tab)["Lasted"] == "10m"
    assert "Notice of the resolve" in tab.text
    assert (await tab.open("/projects/Default/activity")).count("fired for checkout") == 1
    assert "No incident is open" in await tab.open("/incidents")
    assert "after 10m" in await tab.follow("Resolved")
    await server.call("DELETE", "/api/triggers/spike")
    assert "10:05:00 2 times" in await tab.follow(TITLE)


async def test_what_people_say_of_an_incident_takes_the_place_of_the_guess(server, tab):
    await server.webhook()
    await server.trigger()
    await spikes(server, 1)
    await tab.open("/incidents")
    assert "No clear cause." in await tab.follow(TITLE)
    assert "Choose the suspect" in await tab.press("Save", {"cause": "DNS"}, status=400)
    page = await tab.press("Save", {"choice": "none", "fix": "A <b>restart</b>"})
    assert page.count("Confirmed cause: DNS") == 2 and "No clear cause." not in page
    assert "Fix: A <b>restart</b>" in page
    assert "Nobody has confirmed a cause" in await tab.press("Withdraw")
    assert "Paged the bank" in await tab.press("Add", {"text": "Paged the bank"})
    await tab.press("Set the owner", {"owner": "billing"})
    assert facts(tab)["Owner"] == "billing"


async def test_an_outage_leads_with_its_cause_and_is_split_merged_and_replayed(server, tab):
    shop = await Shop(server).set_up()
    await shop.run(20, payments="KeyError: 'EUR'")
    [wake], [incident] = await shop.wakes(), await shop.incidents()
    for path in ("/", "/firings", "/projects/Default/activity"):
        assert (await tab.open(path)).count("Wake by incident") == 1
    assert "Wake by incident" not in await tab.open("/triggers/errors")
    assert len([one for one in tab.page.all("a") if list(one.all("circle"))]) == 3
    await tab.open("/projects/Default/backtest")
    assert "payments: KeyError" in await tab.press("Backtest")
    assert [facts(tab)[name] for name in ("Firings", "Incidents", "Wakes")] == ["3", "1", "1"]

    page = await tab.open(f"/incidents/{incident['incident_id']}")
    assert "Likeliest cause: payments" in page and "Its failing calls lead to payments" in page
    assert page.count("Woke its subscribers") == 1 and "Fired 3 times · errors on" in page
    assert tab.link("The briefing") == f"/firings/{wake['dispatch_id']}"
    assert tab.link("payments").startswith("/services/payments")
    boxes = {box.parent.text: box["value"] for box in tab.page.all("input", name="members")}
    assert "Tick the alerts" in await tab.press("Split off", status=400)
    assert "has to stay" in await tab.press("Split off", {"members": [*boxes.values()]}, 400)
    await tab.press("Split off", {"members": boxes["errors on web"]})
    split_off = tab.url.path
    assert facts(tab)["Services"] == "web"
    assert "Choose the incident" in await tab.press("Merge", status=400)
    assert "merged them" in await tab.press("Merge", {"into": incident["incident_id"]})
    assert "is a part of this incident" in await tab.open(split_off)
    assert tab.url.path.endswith(incident["incident_id"])


async def test_a_storm_is_set_up_and_silenced_by_the_labels_that_set_it_apart(server, tab):
    await server.webhook(labels=[SERVICE, VALUE, {"name": "zone", "field": "zone"}])
    await tab.open("/add-trigger")
    timing = {"for": "x", "repeat": "never", "resolve_after": "9m", "storm.wait": "10s"}
    await tab.press("Create", {"name": "spike", "storm.by": "zone", **timing}, 400)
    assert "not a duration" in tab.error("for")
    assert "within 10s, by zone" in await tab.press("Create", {"for": "0s"})
    before = await server.get("/api/triggers/spike")
    assert (before["for"], before["repeat"], before["resolve_after"]) == ("0s", "never", "9m")
    await server.send([{"service": service, "zone": "eu"} for service in "ab"])
    await server.judged()
    await tab.open("/incidents")
    await tab.follow("a: spike (count > 0 over 1m)")
    assert facts(tab)["Entities"] == "2"
    await tab.follow("Silence")
    assert (tab.value("trigger"), tab.value("match")) == ("spike", "zone: eu")
    assert "Its members are silenced for 4h" in await tab.press("For 4h")
    assert len(await server.get("/api/silences")) == 2

    await tab.open("/triggers/spike/edit")
    await tab.press("Save")
    assert (await server.get("/api/triggers/spike"))["storm"] == before["storm"]
    await tab.follow("Edit")
    await tab.press("Save", {"storm.wait": "", "storm.by": "", "for": ""})
    assert not {"storm", "for"} & (await server.get("/api/triggers/spike")).keys()


async def test_a_ratio_is_made_and_turned_into_an_absence(server, tab):
    await server.webhook()
    await tab.open("/add-trigger")
    ratio = {"name": "t", "condition.aggregate": "ratio", "condition.predicate": "> 5%"}
    await tab.press("Create", ratio, 400)
    assert "a ratio needs" in tab.error("condition.of").lower()
    share = {"field": "status", "op": "in", "value": "500, 503"}
    await tab.press("Create", {f"condition.of[0].{key}": value for key, value in share.items()})
    [test] = (await server.get("/api/triggers/t"))["condition"]["of"]
    assert test["value"] == ["500", "503"]
    await server.send([{"service": "a", "status": status} for status in (200, 503, 200, 200)])
    await server.judged()
    assert "25%" in await tab.open("/firings")
    await tab.open("/triggers/t/edit")
    await tab.press("On an absence")
    assert "no event for 2m" in await tab.press("Save", {"condition.absent": "2m"})


async def test_silences_are_added_once_or_recurring_and_ended(server, tab):
    await server.webhook()
    await server.trigger()
    await tab.open("/add-silence")
    await tab.press("Silence", {"reason": "moving house"}, 400)
    assert "needs a subject" in tab.error("match")
    assert "Ends in 1h" in await tab.press("Silence", {"match": "service=checkout"})
    await spikes(server, 1)
    assert await server.fired() == []
    await tab.press("End the silence: moving house")
    await tab.press("End silence")
    await spikes(server, 1)
    assert await server.fired() == ["checkout"]

    await tab.open("/add-silence?kind=recurring&trigger=spike")
    await tab.press("Silence", {"reason": "backups", "ends": "2027-01-01 00:00"}, 400)
    assert tab.error("recurring.start") == "Is required"
    weekly = {"days": ["tue", "wed"], "start": "9:30", "end": "12:00", "timezone": "Berlin"}
    await tab.press("Silence", {f"recurring.{key}": value for key, value in weekly.items()}, 400)
    assert "not a time zone" in tab.error("recurring.timezone")
    await tab.press("Silence", {"recurring.timezone": "Europe/Berlin", "author": "Ops"})
    assert "Tue, Wed, 09:30 to 12:00 Europe/Berlin" in tab.text
    assert "Silenced until Mar 4 11:00:00 by Ops: backups" in await tab.follow("trigger spike")


async def test_why_is_answered_on_the_triggers_page(server, tab):
    await server.webhook()
    await server.trigger()
    await spikes(server, 1, 1)
    await tab.open("/triggers/spike")
    assert "cooling down until Mar 4 10:05:00" in await tab.press("Explain", {"why": "checkout"})
    assert "nobody was subscribed" in await tab.press("Explain", {"at": "2026-03-04 10:01"})
    assert "No events." in await tab.press("Explain", {"why": "search"})
    await tab.press("Explain", {"at": "whenever"})
    assert "whenever" in next(tab.page.all(role="alert")).text


async def test_a_draft_is_replayed_with_progress_and_stays_a_draft(server, tab, monkeypatch):
    monkeypatch.setattr(backtest, "_EVENTS_A_STEP", 2)
    await server.webhook()
    await spikes(server, 11, 30, 30, 30)
    await tab.open("/add-trigger")
    condition = {
        f"condition.{key}": value for key, value in (SPIKE | {"predicate": "> 10"}).items()
    }
    await tab.press("Backtest", {**condition, "sources": "gone"}, 400)
    assert "gone" in tab.error("sources")
    await tab.press("Backtest", {"sources": "hook", "until": "then"}, 400)
    assert "then" in tab.error("until")
    await tab.press("Backtest", {"until": ""})
    assert "0.5" in [bar.attributes.get("value") for bar in tab.page.all("progress")]
    assert (facts(tab)["Wakes"], facts(tab)["Saved by the cooldown"]) == ("2", "2")
    assert tab.has("tr", "20 1 1 1") and tab.value("condition.predicate") == "> 10"
    assert await server.get("/api/triggers") == []


async def test_a_replay_that_fails_midway_says_so(server, tab, monkeypatch):
    def too_costly(*_):
        raise QueryTooCostly("it took too long")

    await server.webhook()
    await server.trigger()
    monkeypatch.setattr(server.deps.events.probes, "arrivals", too_costly)
    assert "It took too long" in await tab.open("/triggers/spike/backtest")


async def test_a_reader_can_look_and_backtest_but_not_act(secured, open_tab):
    await secured.webhook()
    await secured.trigger()
    await spikes(secured, 1)
    tab = open_tab(secured)
    key = await secured.post("/api/keys", {"name": "r", "scopes": ["read"]})
    await tab.sign_in(key["secret"])
    await tab.open("/triggers/spike/backtest")
    await tab.press("Backtest", {"last": "1h"})
    assert facts(tab)["Wakes"] == "1"
    await tab.open("/incidents")
    await tab.follow(TITLE)
    assert not tab.has("button", "Acknowledge")
    assert (await tab.http.post(tab.url, data={"csrf": tab.value("csrf")})).status_code == 403
    await tab.open("/add-silence", 403)


async def test_a_cause_is_confirmed_on_the_page_and_a_repeat_links_to_it(server, tab):
    shop = await Shop(server).set_up()
    await shop.run(20, payments="KeyError: 'EUR'")
    [wake] = await shop.wakes()
    first = wake["incident_id"]
    await eventually(lambda: server.deps.control.records.get(first))
    assert "Nobody has confirmed a cause" in await tab.open(f"/incidents/{first}")
    assert "Choose the suspect" in await tab.press("Save", {"cause": "no fee"}, 400)
    await tab.press("Save", {"choice": "suspect:payments", "fix": "<b>Rolled back</b>"})
    assert "Confirmed cause: payments: no fee" in tab.text
    assert "Called the bank" in await tab.press("Add", {"text": "Called the bank"})
    await tab.press("Set the owner", {"owner": "Ada"})
    assert facts(tab)["Owner"] == "Ada"

    await shop.run(1200, every=10)
    await shop.run(20, payments="KeyError: 'EUR'")
    repeat = (await shop.wakes())[-1]
    assert "Fix: <b>Rolled back</b>" in await tab.open(f"/incidents/{repeat['incident_id']}")
    assert f"/incidents/{first}" in [one["href"] for one in tab.page.all("a")]
