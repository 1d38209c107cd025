"""A server process on a manual clock, which each line of standard input moves to a new time."""

import asyncio
import sys
from pathlib import Path

from tests.support.clock import ManualClock
from wakeline.app.server import serving
from wakeline.model.settings import Settings


async def main(data_dir, start):
    clock = ManualClock(int(start))
    async with serving(Settings(Path(data_dir), port=0), clock) as server:
        print(server.url, flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            clock.advance(int(line) - clock.now())
            print("moved", flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
