"""Ingest rate and wake latency of one machine, of one node and of three, in one run.

Run it with `python benchmarks/cluster.py`. The sender, the nodes, Postgres and ClickHouse all
share this machine, so three nodes are faster than one only where it has cores to spare. ClickHouse
is chdb behind the tests' HTTP front. Both databases sync every commit to disk.
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import psutil
import psycopg
import rig

sys.path.append(str(Path(__file__).parents[1]))

from tests.support.clickhouse import ClickHouseServer
from tests.support.cluster import SECRET_KEY, fresh_cluster
from tests.support.postgres import PostgresServer
from wakeline.store.control.postgres import PostgresDatabase
from wakeline.store.control.sequence import SequenceRows

SECONDS = 10
WAKES, WAKES_A_SECOND = 20, 1
LOAD = 5000  # events a second, beside which wakes are timed again


def cpu_seconds(process):
    """With its children, living or not."""
    total = sum(process.cpu_times()[:4])
    for child in process.children():
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:2])
    return total


def measure(nodes, databases):
    """`databases` are their processes, by name."""
    first, ports = nodes[0], [node.port for node in nodes]
    first.call("/api/sources", rig.LOGS)
    first.call("/api/triggers", rig.STALLED)
    figures, batches = {}, rig.batches()

    def spent():
        own = {"Wakeline": sum(node.cpu_seconds() for node in nodes)}
        return own | {name: cpu_seconds(process) for name, process in databases.items()}

    with rig.Subscriber(first) as subscriber, rig.elsewhere() as sender:

        def time_wakes(when):
            took = subscriber.latencies(first, WAKES, WAKES_A_SECOND)
            for name, share in (("median", 0.5), ("p95", 0.95)):
                figures[f"wake {when}, {name}, ms"] = rig.percentile(took, share)

        subscriber.latencies(first, 3, WAKES_A_SECOND)  # loads the briefing's code
        before = spent()
        time_wakes("when idle")
        for name, cpu in spent().items():
            figures[f"CPU of {name} meanwhile, ms a wake"] = (cpu - before[name]) / WAKES * 1e3
        seconds = WAKES / WAKES_A_SECOND
        load = sender.submit(rig.send, ports, batches, 6, seconds, LOAD / rig.BATCH)
        time_wakes(f"at {LOAD:,} events/s")
        load.result()
        requests, seconds = sender.submit(rig.send, ports, rig.singles(), 192, SECONDS).result()
        figures["requests/s of one event, 192 connections"] = requests / seconds
        stored, before = first.stored(), spent()
        requests, seconds = sender.submit(rig.send, ports, batches, 48, SECONDS).result()
        events = requests * rig.BATCH
        figures[f"events/s in batches of {rig.BATCH}, 48 connections"] = events / seconds
        for name, cpu in spent().items():
            figures[f"CPU of {name} meanwhile, µs an event"] = (cpu - before[name]) / events * 1e6
        assert first.stored() - stored == events, "what was acknowledged is not what is stored"
        subscriber.shutdown()
    figures["bytes on disk an event"] = first.call("/api/usage")["db_bytes"] / first.stored()
    return figures


def batches_a_second(control_url, writers=4):
    """How many the sequence can order, with nothing else at work."""
    with closing(PostgresDatabase(control_url, "benchmark")) as database:
        rows, ends = SequenceRows(database), time.monotonic() + SECONDS / 2

        def write(writer):
            count = 0
            while time.monotonic() < ends:
                with rows.reserving(writer) as reserving:
                    batch = reserving.reserve("", {"logs": (1, 0)}, 0, 0, timedelta(minutes=1))
                count += rows.settle(batch.first, writer)
            return count

        with ThreadPoolExecutor(writers) as threads:
            return sum(threads.map(write, range(writers))) / (SECONDS / 2)


def durable(postgres):
    """Undoes the tests' shortcuts, and gives the server's process."""
    with psycopg.connect(postgres.dsn(), autocommit=True) as admin:
        for setting in ("fsync", "autovacuum"):
            admin.execute(f"ALTER SYSTEM SET {setting} = on")
        admin.execute("SELECT pg_reload_conf()")
        return psutil.Process(admin.info.backend_pid).parent()


def report(title, count, options=(), databases=None):
    with ExitStack() as stack:
        homes = [stack.enter_context(tempfile.TemporaryDirectory()) for _ in range(count)]
        nodes = [stack.enter_context(rig.running(home, *options)) for home in homes]
        rig.report({f"{title}: {k}": v for k, v in measure(nodes, databases or {}).items()})


@contextmanager
def databases():
    """Both servers, and their processes by name."""
    os.environ["WAKELINE_SECRET_KEY"] = SECRET_KEY
    with PostgresServer() as postgres, ClickHouseServer() as clickhouse:
        postgres.create()
        postgres.start()
        clickhouse.start()
        processes = {"ClickHouse": psutil.Process(clickhouse.process.pid)}
        yield postgres, clickhouse, processes | {"Postgres": durable(postgres)}


def main():
    report("embedded", 1)
    with databases() as (postgres, clickhouse, processes):
        for title, count in (("one node", 1), ("three nodes", 3)):
            with fresh_cluster(postgres, clickhouse.url()) as urls:
                options = "--events-url", urls["events_url"], "--control-url", urls["control_url"]
                report(title, count, options, processes)
        with fresh_cluster(postgres, clickhouse.url()) as urls:
            rig.report({"the sequence alone: batches/s": batches_a_second(urls["control_url"])})


if __name__ == "__main__":
    main()
