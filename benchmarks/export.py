"""Exporting a wake on a busy source and replaying it, and what that does to other wakes."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import rig

EVENTS, WAKES = 200_000, 20


def measure(directory):
    file, wakeline = Path(directory, "wake.ndjson.gz"), [sys.executable, "-m", "wakeline"]
    with rig.running(Path(directory, "data")) as server:
        server.call("/api/sources", rig.LOGS)
        for body in rig.batches(count=EVENTS // rig.BATCH):
            server.http.post("/ingest/logs", content=body).raise_for_status()
        server.call("/api/triggers", rig.STALLED)
        subscriber = rig.Subscriber(server)
        alone = subscriber.latencies(server, WAKES, 1)
        incident = server.call("/api/incidents")[0]["incident_id"]
        before = server.peak_megabytes = server.process.memory_info().rss / 2**20
        export = [*wakeline, "incidents", "export", incident, file, "--url", server.http.base_url]
        began, used = time.monotonic(), server.cpu_seconds()
        with subprocess.Popen([*map(str, export)]):
            beside = subscriber.latencies(server, WAKES, 1)
        figures = {
            "export, s": time.monotonic() - began,
            "export and wakes, server's CPU s": server.cpu_seconds() - used,
            "export, server's added MB": server.peak_megabytes - before,
            "file, MB": file.stat().st_size / 2**20,
            "a wake alone, median ms": rig.percentile(alone, 0.5),
            "a wake beside the export, median ms": rig.percentile(beside, 0.5),
        }
    began = time.monotonic()
    subprocess.check_output([*wakeline, "replay", file])
    return figures | {"replay, s": time.monotonic() - began}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        rig.report(measure(temporary))
