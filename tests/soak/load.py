"""Senders, a polled API, Postgres writers and subscribers. Each writes what it does in a ledger."""

import asyncio
import itertools
import json
import random
import time
from collections import Counter
from contextlib import suppress
from functools import partial

import httpx2
import psycopg

from tests.soak import outages
from tests.support.mock_http import HANG_UP, MockServer, Reply

_TABLE = """
CREATE TABLE orders (
    id bigserial PRIMARY KEY, customer text, status text, version int DEFAULT 1,
    updated_at timestamptz DEFAULT now());
CREATE INDEX ON orders (updated_at, id)"""
_PAGE = 20
# Of briefings. Their memory grows until their history of seven windows is full, and hides a leak.
SHORT_WINDOW = "30s"


class Load:
    """`urls` gives the servers that are up at the moment. A `window` of None is the default.

    `pace` is the share of their time in which the senders work.
    """

    def __init__(self, ledger, urls, token, dsn, seed, window=SHORT_WINDOW, pace=1.0):
        self._pace = pace
        self.ledger, self.statuses = ledger, Counter()
        self._urls, self._dsn, self._seed, self._window = urls, dsn, seed, window
        headers = {"Authorization": f"Bearer {token}"}
        self._http = httpx2.AsyncClient(headers=headers, trust_env=False, timeout=90)
        self._tickets, self._attempts = [], Counter()
        self._api = MockServer(self._list_tickets)
        self._subscribers = [
            MockServer(partial(self._receive, name, flakiness))
            for name, flakiness in (("steady", 0), ("flaky", 0.5))
        ]
        self._by_incident = MockServer(partial(self._receive, "by incident", 0.25))
        ledger.accepted = {"steady": set(), "flaky": set()}
        self._ending = False
        self.in_flight = 0
        with psycopg.connect(dsn) as connection:
            connection.execute(_TABLE)

    def catalog(self):
        def source(name, connector, key, text="{id}", **config):
            labels = [{"name": key, "field": key, "primary": True}]
            config |= {"text_template": text, "labels": labels}
            return {"name": name, "connector": connector, "poll": "10s", "config": config}

        def trigger(name, source, count, cooldown, **equal):
            condition = {"aggregate": "count", "predicate": f">= {count}", "window": "30m"}
            filters = [{"field": f, "op": "eq", "value": value} for f, value in equal.items()]
            return {
                "name": name,
                "sources": [source],
                "condition": condition,
                "filters": filters,
                "cooldown": cooldown,
            }

        paging = {"payload_key": "items", "next_page_field": "next", "next_page_param": "before"}
        table = {"dsn": self._dsn, "table": "orders", "cursor_column": "updated_at"}
        sources = [
            source("alerts", "webhook", "service", id_field="id"),
            source("logs", "webhook", "service"),
            source("chatter", "webhook", "service") | {"retention": "5s"},
            source("tickets", "http_poll", "customer", url=self._api.url, id_field="id", **paging),
            source("orders", "postgres", "customer", "{id} v{version}", **table),
        ]
        # With no cooldown, nothing would hide an event that is judged twice.
        triggers = [
            trigger("third_alert", "alerts", 3, "1d"),
            trigger("urgent_ticket", "tickets", 1, "0s", priority="urgent"),
            trigger("failed_order", "orders", 1, "0s", status="failed"),
        ]
        more_sources, more_triggers = outages.catalog()
        emit = {"context_window": self._window} if self._window else {}
        sources += more_sources
        triggers = [one | {"emit": emit} for one in triggers + more_triggers]
        subscriptions = [{"project": "Default", "url": one.url} for one in self._subscribers]
        subscriptions.append({"url": self._by_incident.url, "resolved": True})
        return json.dumps(
            {"sources": sources, "triggers": triggers, "subscriptions": subscriptions}
        )

    async def run(self):
        """Until `end`. Each sender finishes what it has begun."""
        steps = [self._alert] * 4 + [self._order] * 3
        steps += [self._log, self._chatter, self._ticket, self._look, self._outage]
        async with asyncio.TaskGroup() as group:
            for number, step in enumerate(steps):
                group.create_task(self._repeat(number, step))
        with psycopg.connect(self._dsn) as connection:
            rows = connection.execute("SELECT id, version, customer, status FROM orders").fetchall()
        for order, version, customer, status in rows:
            self.ledger.offered["orders"] |= {f"{order} v{n + 1}" for n in range(version)}
            self.ledger.owed["orders"].add(f"{order} v{version}")
            if status == "failed":
                self.ledger.due.add(("failed_order", customer))

    def end(self):
        self._ending = True

    async def poll(self):
        for source in ("tickets", "orders"):
            await self._post(f"/api/sources/{source}/poll", None)

    async def close(self):
        await self._http.aclose()
        for mock in (self._api, self._by_incident, *self._subscribers):
            mock.close()

    async def _repeat(self, number, step):
        dice = random.Random(f"{self._seed} {number}")
        for turn in itertools.count():
            if self._ending:
                return
            began = time.monotonic()
            await step(dice, f"{number}-{turn}")
            await asyncio.sleep((time.monotonic() - began) * (1 / self._pace - 1))

    async def _post(self, path, body):
        """Whether it was acknowledged."""
        if not (urls := self._urls()):
            return False
        self.in_flight += 1
        try:
            reply = await self._http.post(random.choice(urls) + path, json=body)
        except httpx2.TimeoutException:
            self.ledger.surprises.append(f"{path}: no answer")
            return False
        except httpx2.TransportError:
            return False
        finally:
            self.in_flight -= 1
        self.statuses[reply.status_code] += 1
        if not reply.is_success and reply.status_code != 503:
            self.ledger.surprises.append(f"{path}: {reply.status_code} {reply.text[:200]}")
        return reply.is_success

    async def _insist(self, source, event):
        """Sent until it is acknowledged, as a monitor does; the id drops the repeats."""
        while not await self._post(f"/ingest/{source}", event):
            await asyncio.sleep(0.2)

    async def _incidents_of(self, service):
        """Empty if no server answers."""
        with suppress(httpx2.HTTPError):
            for url in self._urls()[:1]:
                reply = await self._http.get(f"{url}/api/incidents", params={"service": service})
                return reply.raise_for_status().json()
        return []

    async def _outage(self, dice, name):
        await outages.stage(self.ledger, self._insist, self._incidents_of, name)
        await asyncio.sleep(dice.uniform(0, 2))

    async def _alert(self, dice, name):
        count = dice.choice([3, 5]) if dice.random() < 0.08 else dice.choice([1, 2])
        for number in range(count):
            alert = {"id": f"{name}-{number}", "service": f"service-{name}"}
            self.ledger.offered["alerts"].add(alert["id"])
            await self._insist("alerts", alert)
            self.ledger.owed["alerts"].add(alert["id"])
            await asyncio.sleep(dice.uniform(0, 0.3))
        if count >= 3:
            self.ledger.due.add(("third_alert", f"service-{name}"))

    async def _log(self, dice, name):
        """Sent once, as it has no id that would drop a repeat."""
        lines = _lines(dice, name)
        self.ledger.offered["logs"].update(line["id"] for line in lines)
        if await self._post("/ingest/logs", lines):
            self.ledger.owed["logs"].update(line["id"] for line in lines)
        await asyncio.sleep(0.2)

    async def _chatter(self, dice, name):
        """Gives retention something to delete."""
        await self._post("/ingest/chatter", _lines(dice, name))
        await asyncio.sleep(1)

    async def _ticket(self, dice, name):
        priority = "urgent" if dice.random() < 0.03 else "low"
        self._tickets.append({"id": len(self._tickets), "customer": name, "priority": priority})
        for noted in (self.ledger.offered, self.ledger.owed):
            noted["tickets"].add(str(self._tickets[-1]["id"]))
        if priority == "urgent":
            self.ledger.due.add(("urgent_ticket", name))
        await asyncio.sleep(0.1)

    async def _order(self, dice, name):
        """Transactions overlap, so rows tie and commit behind the cursor."""
        try:
            async with await psycopg.AsyncConnection.connect(self._dsn) as connection:
                for number in range(dice.randint(1, 20)):
                    await connection.execute(
                        "INSERT INTO orders (customer, status) VALUES (%s, %s)",
                        [f"{name}-{number}", "failed" if dice.random() < 0.01 else "paid"],
                    )
                await connection.execute(
                    "UPDATE orders SET version = version + 1, updated_at = now() "
                    "WHERE customer = %s AND status = 'paid'",
                    [f"{name.partition('-')[0]}-{dice.randrange(50)}-0"],
                )
                await asyncio.sleep(dice.choice([0.2, 0.2, 0.5, 3]))
        except psycopg.OperationalError:
            await asyncio.sleep(0.5)  # Postgres is restarting

    async def _look(self, dice, _):
        await self.poll()  # more often than a schedule may, so that kills meet polls
        selector = {"service": f"web-{dice.randrange(20)}"}
        window = {"window": self._window} if self._window else {}
        await self._post("/read", {"selector": selector, **window})
        await asyncio.sleep(1)

    def _list_tickets(self, request):
        end = int(request.query.get("before", len(self._tickets)))
        start = max(0, end - _PAGE)
        return {"items": self._tickets[start:end][::-1], "next": str(start) if start else None}

    def _receive(self, subscriber, flakiness, request):
        if len(request.body) < int(request.headers["Content-Length"]):
            return HANG_UP  # its sender was killed
        dispatch, is_notice = request.json["dispatch_id"], request.json["kind"] == "resolved"
        if not is_notice:
            self.ledger.bodies[dispatch].add(request.body)
        self._attempts[subscriber, dispatch] += 1
        attempt = self._attempts[subscriber, dispatch]
        dice = random.Random(f"{self._seed} {request.json['key']} {attempt}")
        time.sleep(flakiness * dice.random())
        if attempt <= 3 and dice.random() < flakiness:
            return dice.choice([HANG_UP, Reply(500), Reply(429, headers={"Retry-After": 1})])
        if subscriber in self.ledger.accepted:
            self.ledger.accepted[subscriber].add(dispatch)
        else:
            told = self.ledger.notices if is_notice else self.ledger.wakes
            told[request.json["incident_id"]].add(dispatch)
        return {}


def _lines(dice, name):
    return [
        {
            "id": f"{name}-{n}",
            "service": f"web-{dice.randrange(20)}",
            "trace": dice.randbytes(16).hex(),
        }
        for n in range(dice.randint(1, 400))
    ]
