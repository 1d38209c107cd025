import signal
import subprocess
import sys

import pytest

from wakeline.cli.transfers import new_file
from wakeline.model.errors import WakelineError

ENDLESS = """
import pathlib, signal, sys, duckdb
from wakeline.cli.transfers import new_file

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
with new_file(pathlib.Path(sys.argv[1])), duckdb.connect(config={"threads": 1}) as database:
    print(flush=True)
    database.execute("SELECT sum(range) FROM range(1000000000000000)")
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_draft_and_no_traceback(tmp_path, number):
    command = [sys.executable, "-c", ENDLESS, tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as writing:
        writing.stdout.readline()
        writing.send_signal(number)
        assert (writing.stderr.read(), writing.wait()) == (b"", 128 + number)
    assert list(tmp_path.iterdir()) == []


def test_a_hang_up_stays_ignored_under_nohup(tmp_path):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with new_file(tmp_path / "out"):
            signal.raise_signal(signal.SIGHUP)
    finally:
        signal.signal(signal.SIGHUP, before)
    assert (tmp_path / "out").exists()


def test_a_failed_write_names_the_file(tmp_path):
    with (
        pytest.raises(WakelineError, match=r"cannot write .*/out: No space"),
        new_file(tmp_path / "out"),
    ):
        raise OSError(28, "No space left on device")
