"""What an incident or the map takes from an event shows no credential to a `read` key."""

import pytest

from tests.support.server import SERVICE, VALUE
from tests.support.traces import FAILING, Shop

DSN = "postgres://app:canary@db/orders"


@pytest.fixture
async def shop(secured):
    shop = await Shop(secured, ("web", DSN + ".eu")).set_up(triggers=False)
    labels = [SERVICE, VALUE, {"name": "dependency", "field": "dependency"}]
    await secured.webhook(labels=labels, text_template="{message}")
    await secured.trigger()
    return shop


async def all_that_is_told(shop):
    server, wakes = shop.server, await shop.wakes()
    key = await server.post("/api/keys", {"name": "agent", "scopes": ["read"]})
    reader = {"Authorization": f"Bearer {key['secret']}"}
    paths = [f"/api/incidents/{one['incident_id']}" for one in await shop.incidents()]
    replies = [await server.http.get(path, headers=reader) for path in (*paths, "/api/services")]
    replies += [
        await server.http.post("/api/backtest", json={"project": "Default"}, headers=reader)
    ]
    assert wakes and all(reply.is_success for reply in replies)
    return str([wakes, *(reply.text for reply in replies)])


async def test_an_alerts_name_in_a_reason_or_the_history(shop):
    await shop.alert("Down password=canary", service="mailer", severity="warning")
    await shop.alert("Dead token=canary", service="mailer", severity="critical")
    told = await all_that_is_told(shop)
    assert "Dead token=[redacted] on mailer" in told and "canary" not in told


async def test_a_connection_string_as_a_callee_or_a_peer(shop):
    await shop.watch("errors", FAILING)
    await shop.server.send({"service": "cart", "value": 1, "message": "failed", "dependency": DSN})
    await shop.run(30, **{DSN + "_eu": "OperationalError: too many connections"})
    told = await all_that_is_told(shop)
    assert len(await shop.origins()) == 2 and "canary" not in told


async def test_a_login_that_looks_like_an_address(shop):
    line = {"service": "cart", "value": 1, "message": "error: redis://app:54321@cache refused"}
    await shop.server.send([line] * 10)
    await shop.server.judged()
    assert "app:54321" not in await all_that_is_told(shop)
    assert await shop.origins() == ["cart"]


async def test_a_token_in_a_runbooks_link(shop):
    link = "https://wiki.example.com/cart?token=canary"
    await shop.server.call("PUT", "/api/services/cart", {"runbook": link})
    await shop.alert("Down", service="cart")
    assert "canary" not in await all_that_is_told(shop)
    assert (await shop.server.get("/api/services/cart"))["runbook"] == link


async def test_the_words_that_may_be_services_are_stored_without_a_secret(shop):
    await shop.server.send({"service": "cart", "value": 1, "message": "failed, password=canary"})
    [incident] = await shop.incidents()
    stored, _ = shop.server.deps.control.incidents.get(incident["incident_id"])
    assert "failed" in stored.origin.mentions and "canary" not in str(stored.origins)
