import asyncio
import json
import os
import socket
from dataclasses import dataclass

import pytest

from wakeline.cli.main import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("WAKELINE_", "TARES")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("WAKELINE_PORT", "0")  # so that no test can reach a developer's own server


@pytest.fixture
def run(capsys):
    """Runs a command in a thread, while the test's loop serves it."""

    def invoke(arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return ended.value.code

    async def run(*arguments, code=0):
        outcome = Outcome(await asyncio.to_thread(invoke, arguments), *capsys.readouterr())
        assert outcome.code == code, outcome
        return outcome

    return run


@pytest.fixture
def wakeline(run, server, monkeypatch):
    """The same, aimed at `server`."""
    monkeypatch.setenv("WAKELINE_URL", server.url)
    return run


@pytest.fixture
def dead_url():
    """A port that is held, and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
