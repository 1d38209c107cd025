"""The guides' three incidents, each under 5,000 lines of noise, from connector to dispatch."""

import random

from tests.support.server import SERVICE

SERVICES = ["checkout", "catalog", "payments", "search", "mail"]
LINES = [
    ("INFO", "GET /items/{n} 200"),
    ("INFO", "POST /carts/{n} 201"),
    ("INFO", "cache hit for {word}"),
    ("INFO", "user {word} signed in from {word}"),
    ("WARN", "slow client {n}, closing"),
    ("ERROR", "could not parse the cookie of request {n}"),
]


def label(name, **options):
    return {"name": name, "field": name, **options}


async def source(server, name, text, *labels):
    config = {"text_template": text, "event_time_field": "at", "labels": [SERVICE, *labels]}
    await server.source(name, "webhook", **config)


async def noise(server):
    await source(server, "logs", "{level} {message}", label("level"))
    draw, lines = random.Random(1), []
    for _ in range(5000):
        level, message = draw.choice(LINES)
        word = "".join(draw.choices("ghijklmnopqrstuvwxyz", k=7))
        line = {"level": level, "message": message.format(n=draw.randrange(10**6), word=word)}
        at = server.ago(draw.uniform(0, 1800))
        lines.append({"service": draw.choice(SERVICES), "at": at, **line})
    await server.send(lines, "logs")


async def errors(server, service, message, since):
    line = {"service": service, "level": "ERROR", "message": message}
    await server.send([{**line, "at": server.ago(ago)} for ago in range(since, 0, -2)], "logs")


async def woken(agent):
    """The dispatch, and the lines about its first suspect."""
    [request] = await agent.received(1)
    body = request.json
    assert len(body["payload"]) <= 16_000 and body["briefing"]["notices"] == []
    first = body["payload"].partition("\n1. ")[2].partition("\n2. ")[0].partition("\n\n")[0]
    return body, first


async def test_high_latency_is_traced_to_one_customers_orders(server):
    await noise(server)
    customers = [f"shop-{number}" for number in range(20)]
    orders = [
        {"id": n, "customer": customers[n % 20], "items": 1 + n % 4, "at": server.ago(8 * n)}
        for n in range(200)
    ]
    orders += [
        {"id": 900 + n, "customer": "globex", "items": 48_000, "at": server.ago(130 - n)}
        for n in range(2)
    ]
    await server.source(
        "orders",
        "http_poll",
        url=server.mock({"data": {"items": orders}}).url,
        payload_key="data.items",
        id_field="id",
        event_time_field="at",
        text_template="order {id} with {items} items",
        labels=[label("customer", primary=True)],
    )
    await server.polled("orders", 1)
    await source(server, "requests", "POST /pay", label("tenant"), label("ms", type="number"))
    slow = {"aggregate": "max", "field": "ms", "predicate": "> 2000", "window": "1m"}
    await server.trigger(
        sources=["requests"], condition=slow, emit={"context_sources": ["logs", "orders"]}
    )
    agent = await server.subscriber()
    requests = []
    for ago in range(1800, 0, -1):
        tenant = "globex" if ago % 7 == 0 else customers[ago % 20]
        ms = (1500 if ago > 10 else 2500) if tenant == "globex" and ago < 120 else 60 + ago % 40
        requests.append({"service": "checkout", "tenant": tenant, "ms": ms, "at": server.ago(ago)})
    await server.send(requests, "requests")

    body, first = await woken(agent)
    assert "tenant=globex is on 100% of the 17 slow events (0% of the others)" in first
    assert "customer=globex has 2 rows in orders" in first and "with 48000 items" in first
    linked = [row["text"] for row in body["briefing"]["timeline"] if row["source"] == "orders"]
    assert linked == ["order 900 with 48000 items", "order 901 with 48000 items"]


async def test_a_failed_deploy_is_traced_to_its_migration_row(server, database):
    await noise(server)
    database.sql("CREATE TABLE migrations (id serial, name text, state text, at timestamptz)")
    database.sql("ALTER TABLE migrations ADD PRIMARY KEY (id)")
    for name, state, ago in (
        ("0041_add_coupons", "applied", 1500),
        ("0042_drop_legacy_total", "failed: lock timeout on orders", 40),
    ):
        database.sql(
            "INSERT INTO migrations (name, state, at) VALUES (%s, %s, %s)",
            (name, state, server.ago(ago)),
        )
    await server.source(
        "schema",
        "postgres",
        dsn=database.reader_dsn,
        table="migrations",
        cursor_column="id",
        time_column="at",
        text_template="{name} {state}",
        labels=[label("name", primary=True)],
    )
    await server.polled("schema", 1)
    await source(server, "deploys", "deploy {version} {status}", label("status"))
    await server.trigger(
        sources=["deploys"],
        filters=[{"field": "status", "op": "eq", "value": "failed"}],
        condition={"aggregate": "count", "predicate": "> 0", "window": "1m"},
        emit={"context_sources": ["logs", "schema"]},
    )
    agent = await server.subscriber()
    deploys = [("search", "v9.1", "done", 500), ("checkout", "v2.4", "started", 60)]
    await server.send(
        [
            {"service": service, "version": version, "status": status, "at": server.ago(ago)}
            for service, version, status, ago in [*deploys, ("checkout", "v2.4", "failed", 0)]
        ],
        "deploys",
    )

    _, first = await woken(agent)
    assert "0042_drop_legacy_total failed: lock timeout on orders" in first


async def test_an_error_spike_is_traced_to_the_deploy_of_another_service(server):
    await noise(server)
    await source(server, "deploys", "deploy {version} by ci")
    await source(server, "datadog", "{title}", label("transition"))
    await server.trigger(
        sources=["datadog"],
        filters=[{"field": "transition", "op": "eq", "value": "Triggered"}],
        condition={"aggregate": "count", "predicate": "> 0", "window": "1m"},
        emit={"context_sources": ["logs", "deploys"]},
    )
    agent = await server.subscriber()
    for service, version, ago in (("checkout", "v7.0.2", 420), ("payments", "v2.4.1", 200)):
        await server.send(
            {"service": service, "version": version, "at": server.ago(ago)}, "deploys"
        )
    await errors(server, "payments", 'column "tax_region" does not exist', since=180)
    await errors(server, "checkout", "charge failed: 502 from payments", since=178)
    alert = {"title": "[Triggered] Error rate", "transition": "Triggered", "at": server.ago(0)}
    await server.send({"service": "checkout", **alert}, "datadog")

    body, first = await woken(agent)
    assert first.startswith("payments: ") and "deploy v2.4.1" in first.splitlines()[0]
    assert 'column "tax_region" does not exist' in first
    for tally in body["briefing"]["left_out"]:
        assert (await server.post("/read", tally["read"]))["total"] > tally["events"]
    cited = body["briefing"]["suspects"][0]["changes"][0]["event_ids"]
    assert "v2.4.1" in str(await server.get(f"/api/events?ids={','.join(cited)}"))
