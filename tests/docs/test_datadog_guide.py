"""The guide's own payload template and catalog, played on a server with auth on."""

import re
from itertools import count

import pytest

from tests.docs.pages import examples, page, variables_for
from wakeline.connectors.registry import connector_class

[TEMPLATE] = examples(page("guides/datadog.md"), "json")
[CATALOG] = examples(page("guides/datadog.md"), "yaml")


class Datadog:
    def __init__(self, server, key, agent):
        self.server, self.agent = server, agent
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self._ids = count(8_100_000_000_000_000_001)

    async def notify(self, transition, service="checkout", monitor="4100"):
        values = {
            "ID": str(next(self._ids)),
            "DATE": str(self.server.clock.now() // 1000),
            "ALERT_TRANSITION": transition,
            "TAGS": f"monitor,service:{service}",
            "ALERT_CYCLE_KEY": f"{monitor}-{service}",
            "ALERT_ID": monitor,
            "ALERT_PRIORITY": "P2",
            "EVENT_TITLE": f"[P2] [{transition} on {{service:{service}}}] Monitor {monitor}",
            "ALERT_SCOPE": f"env:prod,service:{service}",
            "LINK": "https://datadog.example/event",
        }
        self._body = re.sub(r"\$(\w+)", lambda match: values.get(match[1], ""), TEMPLATE)
        await self.retry()

    async def retry(self):
        post = self.server.http.post("/ingest/datadog", content=self._body, headers=self._headers)
        assert (await post).status_code == 202


@pytest.fixture
async def datadog(secured):
    agent = secured.mock()
    catalog, changed = re.subn(r"cooldown: \w+", "cooldown: 1m", CATALOG)
    assert changed == 1
    await secured.apply(catalog, variables=variables_for(catalog) | {"AGENT_URL": agent.url})
    key = await secured.post("/api/keys", {"name": "datadog", "scopes": ["ingest"]})
    return Datadog(secured, key["secret"], agent)


async def test_a_recovery_wakes_nobody_and_starts_no_cooldown_but_is_in_the_timeline(
    datadog, secured, clock
):
    await datadog.notify("Triggered")
    await datadog.agent.received(1)
    clock.advance("2m")
    await datadog.notify("Recovered")
    assert await secured.fired() == ["checkout"]
    clock.advance("10s")
    await datadog.notify("Triggered")

    assert await secured.fired() == ["checkout", "checkout"]
    _, second = await datadog.agent.received(2)
    assert "RESOLVED: Monitor 4100" in second.json["payload"]


async def test_only_alerts_wake_and_each_transition_is_stored(datadog, secured):
    alerts = ["Triggered", "Re-Triggered", "Renotify", "Warn", "Re-Warn", "No Data", "Re-No Data"]
    others = ["Recovered"]
    for transition in others + alerts:
        await datadog.notify(transition, service=transition)
    assert sorted(await secured.fired()) == sorted(alerts)
    assert [event["key"] for event in await secured.events("datadog")] == others + alerts


async def test_neither_a_repeat_in_the_cooldown_nor_a_late_retry_wakes_again(
    datadog, secured, clock
):
    await datadog.notify("Triggered")
    clock.advance("30s")
    await datadog.notify("Re-Triggered")
    clock.advance("2m")
    await datadog.retry()
    assert await secured.fired() == ["checkout"]
    assert len(await secured.events("datadog")) == 2


async def test_monitors_without_a_service_tag_do_not_share_a_cooldown(datadog, secured):
    await datadog.notify("Triggered", service="", monitor="4100")
    await datadog.notify("Triggered", service="", monitor="4200")
    assert sorted(await secured.fired()) == ["Monitor 4100", "Monitor 4200"]


def test_the_guide_has_the_template_that_the_source_shows():
    assert TEMPLATE in connector_class("datadog").setup
