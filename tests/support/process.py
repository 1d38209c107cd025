"""`wakeline up` as a real process, for what only a process shows: signals, kills and logs."""

import asyncio
import os
import re
import subprocess
import sys

import pytest

from tests.support.server import Api, eventually

WAKELINE = [sys.executable, "-m", "wakeline"]


class Process(Api):
    def __init__(self, home):
        super().__init__()
        home.mkdir()
        self.home, self.data_dir, self.log = home, home / "data", home / "log"
        self.process = None

    def environment(self, **variables):
        kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        return {**kept, "HOME": str(self.home), "LANG": "C.UTF-8", **variables}

    async def start(self, *arguments, port=0, **variables):
        """Start on the same data directory as before."""
        command = [*WAKELINE, "up", "--port", str(port), "--data-dir", self.data_dir, *arguments]
        with self.log.open("ab") as log:
            offset = log.tell()
            self.process = subprocess.Popen(
                command, env=self.environment(**variables), stdout=log, stderr=log
            )

        def announced():
            output = self.log.read_bytes()[offset:].decode()
            assert self.process.poll() is None, output
            return re.search(r"is up at (http://[^\s,]+)", output)

        self.url = self.http.base_url = (await eventually(announced, seconds=60))[1]
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    async def terminate(self):
        """The exit code after SIGTERM."""
        self.process.terminate()
        return await asyncio.to_thread(self.process.wait, 30)


@pytest.fixture
async def process(tmp_path):
    """Not yet started."""
    made = Process(tmp_path / "home")
    yield made
    made.kill()
    await made.close()
