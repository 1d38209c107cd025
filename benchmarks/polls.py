"""Whether 500 polled sources keep their schedules while the APIs of 50 of them hang.

python benchmarks/polls.py
"""

import asyncio
import itertools
import json
import os
import tempfile
import time
from collections import defaultdict

import rig

SOURCES, HANGING, POLL_SECONDS, SECONDS = 500, 50, 10, 65


async def _measure(server):
    polled = defaultdict(list)

    async def answer(reader, writer):
        """Each reply has one new item."""
        number = int((await reader.readuntil(b"\r\n\r\n")).split()[1][1:])
        if number < HANGING:
            await reader.read()
        else:
            polled[number].append(time.monotonic())
            body = json.dumps([{"id": len(polled[number])}]).encode()
            head = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
            writer.write(head % len(body) + body)
        writer.close()

    api = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=SOURCES)
    url = f"http://127.0.0.1:{api.sockets[0].getsockname()[1]}"
    sources = [
        {
            "name": f"api-{number}",
            "connector": "http_poll",
            "poll": f"{POLL_SECONDS}s",
            "config": {"url": f"{url}/{number}", "id_field": "id"},
        }
        for number in range(SOURCES)
    ]
    catalog = {"yaml": json.dumps({"sources": sources})}
    await asyncio.to_thread(server.call, "/api/catalog/import", catalog)
    cpu = server.cpu_seconds()
    await asyncio.sleep(SECONDS)
    api.close()
    assert len(polled) == SOURCES - HANGING, "a source was never polled"
    gaps = (b - a for times in polled.values() for a, b in itertools.pairwise(times))
    drift = sorted(abs(gap - POLL_SECONDS) for gap in gaps)
    return {
        f"fewest polls of a source in {SECONDS} s": min(map(len, polled.values())),
        "s off schedule, p50": rig.percentile(drift, 0.5),
        "s off schedule, at worst": drift[-1],
        "% of a core": 100 * (server.cpu_seconds() - cpu) / SECONDS,
        "peak memory, MB": server.peak_megabytes,
    }


if __name__ == "__main__":
    os.environ["WAKELINE_LOG_LEVEL"] = "error"  # each poll that hangs is a warning
    with tempfile.TemporaryDirectory() as data_dir, rig.running(data_dir) as running:
        rig.report(asyncio.run(_measure(running)))
