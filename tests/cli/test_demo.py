import os
import re
import subprocess

from tests.support.process import WAKELINE


def test_the_demo_wakes_once_names_the_cause_and_leaves_nothing_behind(tmp_path):
    done = subprocess.run(
        [*WAKELINE, "demo", "--port", "0"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path), "WAKELINE_AUTH_TOKEN": "of-another-server"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("The agent received") == 1
    assert done.stdout.endswith("5 notifications, 1 dispatch.\n")
    first_suspect = re.search(r"^1\. .*(\n +.*)*", done.stdout, re.MULTILINE)[0]
    assert first_suspect.startswith("1. inventory") and "v2.31.0" in first_suspect
    assert re.search(r"\[orders\] order \d+ failed.*globex", done.stdout)
    assert list(tmp_path.iterdir()) == []
