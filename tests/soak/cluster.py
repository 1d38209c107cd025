"""Three real nodes under load, while nodes and databases fail."""

import asyncio
import signal
import time
from contextlib import AsyncExitStack

import psycopg
import pytest

from tests.soak.ledger import Holdings, Ledger
from tests.soak.load import Load
from tests.support.clickhouse import ClickHouseServer
from tests.support.cluster import SECRET_KEY, as_variables
from tests.support.postgres import PostgresServer
from tests.support.process import Process
from tests.support.server import TOKEN

TAKEOVER_SECONDS = 15


async def patiently(probe, seconds=90):
    """Unlike `eventually`, it leaves the cores to the nodes."""
    deadline = time.monotonic() + seconds
    while not (result := await probe()):
        assert time.monotonic() < deadline, f"never true: {probe.__name__}"
        await asyncio.sleep(0.2)
    return result


class Cluster:
    def __init__(self, postgres, clickhouse, nodes):
        self.postgres, self.clickhouse, self.nodes = postgres, clickhouse, nodes
        self.balanced = []  # the nodes that a load balancer would send to

    async def start(self):
        await asyncio.gather(
            asyncio.to_thread(self.clickhouse.start), asyncio.to_thread(self._create_postgres)
        )
        variables = as_variables(
            {
                "events_url": self.clickhouse.url(),
                "control_url": self.postgres.dsn(),
                "secret_key": SECRET_KEY,
                "auth_token": TOKEN,
            }
        )
        await asyncio.gather(*(node.start(**variables) for node in self.nodes))
        for node in self.nodes:
            node.http.headers["Authorization"] = f"Bearer {TOKEN}"
            shown = (await node.get("/api/usage"))["nodes"]
            [node.id] = [one["id"] for one in shown if one["is_this_one"]]
        self.balanced = list(self.nodes)

    def leases(self):
        with psycopg.connect(self.postgres.dsn()) as connection:
            return dict(connection.execute("SELECT duty, node FROM leases"))

    async def holder(self, duty):
        async def held():
            holder = self.leases().get(duty)
            return [node for node in self.balanced if node.id == holder]

        return (await patiently(held))[0]

    async def take_out(self, node, how):
        """The seconds until other nodes hold all of its duties."""
        duties = [duty for duty, holder in self.leases().items() if holder == node.id]
        node.process.send_signal(how)
        began = time.monotonic()
        self.balanced.remove(node)

        async def taken_over():
            leases = self.leases()
            return all(leases.get(duty, node.id) != node.id for duty in duties)

        await patiently(taken_over)
        return time.monotonic() - began

    async def all_answer(self, status):
        async def answering():
            sent = (node.http.post("/ingest/probe", json={}) for node in self.balanced)
            replies = await asyncio.gather(*sent)
            return all(reply.status_code == status for reply in replies) and replies

        return await patiently(answering)

    async def outage(self, stop, start):
        await asyncio.to_thread(stop)
        for node in self.balanced:
            refused = await node.http.post("/ingest/probe", json={})
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
            assert (await node.http.get("/health/ready")).status_code == 503
        await asyncio.to_thread(start)
        await self.all_answer(202)

    def _create_postgres(self):
        self.postgres.create()
        self.postgres.start()


@pytest.fixture
async def cluster(tmp_path):
    async with AsyncExitStack() as stack:
        servers = stack.enter_context(PostgresServer()), stack.enter_context(ClickHouseServer())
        nodes = [Process(tmp_path / f"node-{number}") for number in range(3)]
        for node in nodes:
            stack.push_async_callback(node.close)
            stack.callback(node.kill)
        made = Cluster(*servers, nodes)
        await made.start()
        yield made


@pytest.mark.timeout(300)
async def test_the_ledger_balances_through_a_kill_a_pause_and_restarts_of_both_databases(cluster):
    ledger, postgres, clickhouse = Ledger(), cluster.postgres, cluster.clickhouse
    load = Load(ledger, lambda: [n.url for n in cluster.balanced], TOKEN, postgres.dsn(), seed=1)
    await cluster.nodes[0].webhook("probe")
    await cluster.nodes[0].apply(load.catalog())

    async def is_at_work():
        node = cluster.balanced[0]
        totals = [(await node.health(source))["events_total"] for source in ledger.offered]
        return len(totals) == 3 and all(totals) and ledger.accepted["steady"]

    async def balances():
        await load.poll()
        await asyncio.sleep(1)
        faults[:] = ledger.faults(await Holdings.of(cluster.balanced[0].http, ledger.offered))
        return not faults

    async with AsyncExitStack() as stack:
        stack.push_async_callback(load.close)
        async with asyncio.TaskGroup() as group:
            group.create_task(load.run())
            await patiently(is_at_work)
            [grouper] = [duty for duty in cluster.leases() if duty.startswith("incidents of")]
            killed = await cluster.holder(grouper)
            after_kill = await cluster.take_out(killed, signal.SIGKILL)
            paused = await cluster.holder("source orders")
            after_pause = await cluster.take_out(paused, signal.SIGSTOP)
            await load.poll()
            paused.process.send_signal(signal.SIGCONT)
            cluster.balanced.append(paused)
            await cluster.all_answer(202)
            await cluster.outage(clickhouse.kill, clickhouse.start)
            await cluster.outage(lambda: postgres.stop("immediate"), postgres.start)
            load.end()
        faults = []
        try:
            await patiently(balances)
            await balances()  # a double could follow the last event that was owed
        finally:
            assert faults == []

    print(f"takeover after {after_kill:.1f} s and {after_pause:.1f} s; {dict(load.statuses)}")
    assert max(after_kill, after_pause) < TAKEOVER_SECONDS
    assert ledger.due and load.statuses[503]
    for node in cluster.nodes:
        log = node.log.read_text()
        assert [
            word for word in ("Traceback", postgres.password, clickhouse.password) if word in log
        ] == []
