"""Mixed load through kills, a full disk and other mishaps, and then the ledger."""

import argparse
import asyncio
import math
import random
import secrets
import shutil
import signal
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

from tests.soak.ledger import Holdings, Ledger
from tests.soak.load import SHORT_WINDOW, Load
from tests.soak.mishaps import Victim, inflict
from tests.support.postgres import PostgresServer
from tests.support.process import Process

MIB = 2**20
_STRETCHES = 10  # of the calm, as memory can only be judged in a process that is left alive
_BETWEEN_RELEASES_SECONDS = 12  # at most; a shorter look may miss the server's lowest memory
_STALL_SECONDS = 90
_MOST_GROWTH = 32 * MIB  # in the second half of the calm; the first is for warming up


async def soak(home, seconds, calm, kills, seed, default_windows, pace):
    """The faults that were found."""
    # So that a CI job that is cancelled leaves no server behind.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    ledger, token = Ledger(), secrets.token_hex(16)
    process = Process(home)
    victim = Victim(process, token)
    async with AsyncExitStack() as stack:
        postgres = stack.enter_context(PostgresServer())
        postgres.create()
        postgres.start()
        window = None if default_windows else SHORT_WINDOW
        load = Load(ledger, victim.urls, token, postgres.dsn(), seed, window, pace)
        stack.push_async_callback(load.close)
        stack.push_async_callback(process.close)
        stack.callback(victim.slack.close)
        stack.callback(process.kill)
        await victim.start()
        await process.apply(load.catalog())
        async with asyncio.TaskGroup() as group:
            group.create_task(load.run())
            async with victim.hanging_slack():
                dice = random.Random(seed)
                await inflict(victim, load, postgres, dice, seconds * (1 - calm), kills)
            memory = await _memory_by_stretch(victim, seconds * calm)
            load.end()
        held, faults = await _settled(ledger, load, process)
        if code := await process.terminate():
            faults.append(f"the server stopped with the code {code}")
    # The lowest is what the server keeps; the rest belongs to recent queries.
    span = math.ceil(_BETWEEN_RELEASES_SECONDS / (seconds * calm / _STRETCHES))
    lowest = [min(samples) for samples in memory]
    if (growth := min(lowest[-span:]) - min(lowest[: _STRETCHES // 2 + 1][-span:])) > _MOST_GROWTH:
        faults.append(f"memory grew by {growth / MIB:.0f} MiB")
    log = process.log.read_text(errors="replace")
    faults += [
        f"the log has {what}"
        for what, text in (
            ("a traceback", "Traceback"),
            ("a secret", token),
            ("a password", postgres.password),
        )
        if text in log
    ]
    print("survived:", _listed(victim.done))
    print("answers:", _listed(load.statuses, "{count:,} x {name}"))
    print("events:", _listed({source: events.total() for source, events in held.events.items()}))
    print(f"firings: {len(held.firings):,} of {len(ledger.due):,}")
    wakes = sum(map(len, ledger.wakes.values()))
    print(f"incidents: {len(held.incidents):,}, with {wakes:,} wakes")
    print(f"staged outages among them: {len(ledger.outages):,}")
    return faults


async def _memory_by_stretch(victim, seconds):
    stretches = [[] for _ in range(_STRETCHES)]
    for number, samples in enumerate(stretches, 1):
        end = time.monotonic() + seconds / _STRETCHES
        while time.monotonic() < end:
            await asyncio.sleep(0.05)
            samples.append(victim.memory())
        lowest, median = min(samples) / MIB, statistics.median(samples) / MIB
        print(
            f"memory in tenth {number} of the calm: lowest {lowest:.0f} MiB, median {median:.0f}",
            flush=True,
        )
    return stretches


async def _settled(ledger, load, process):
    """The ledger must balance twice running, as a double could follow the last that was owed."""
    earlier, balanced = None, 0
    while balanced < 2:
        await load.poll()
        await asyncio.sleep(2)
        held = await Holdings.of(process.http, ledger.offered)
        faults = ledger.faults(held)
        if (health := await process.get("/health"))["status"] == "down":
            faults.append(health["detail"])
        if faults != earlier:  # a slow machine may take its time, as long as it gets on
            earlier, deadline = faults, time.monotonic() + _STALL_SECONDS
        elif faults and time.monotonic() > deadline:
            break
        balanced = 0 if faults else balanced + 1
    return held, faults


def _listed(counts, form="{count:,} {name}"):
    return ", ".join(form.format(name=name, count=count) for name, count in counts.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--calm", type=float, default=0.5, help="the share of the time at the end")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--default-windows", action="store_true", help=f"for briefings, in place of {SHORT_WINDOW}"
    )
    parser.add_argument("--pace", type=float, default=1.0, help="below 1, the senders rest")
    options = parser.parse_args()
    directory = Path(tempfile.mkdtemp(prefix="wakeline-soak-"))
    print(
        f"seed {options.seed}; after a fault, the data and the log stay in {directory}", flush=True
    )
    if faults := asyncio.run(soak(directory / "server", **vars(options))):
        sys.exit("\n".join(f"FAULT {fault}" for fault in faults))
    shutil.rmtree(directory)
    print("The ledger balances.")


main()
