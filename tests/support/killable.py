"""A real server process on a manual clock, for kills at a chosen moment."""

import asyncio
import sys
from pathlib import Path

import pytest

from tests.support.clock import START
from tests.support.server import Api


class Killable(Api):
    def __init__(self, data_dir):
        super().__init__()
        self.data_dir, self.now = data_dir, START

    async def start(self):
        self.process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "tests.support.clocked_server", self.data_dir, str(self.now)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            cwd=Path(__file__).parents[2],
        )
        self.http.base_url = (await self.process.stdout.readline()).decode().strip()

    async def kill(self):
        self.process.kill()
        await self.process.wait()

    async def advance(self, duration):
        self.now += duration
        self.process.stdin.write(b"%d\n" % self.now)
        await self.process.stdout.readline()


@pytest.fixture
async def killable(tmp_path):
    server = Killable(tmp_path)
    await server.start()
    yield server
    await server.kill()
    await server.close()
