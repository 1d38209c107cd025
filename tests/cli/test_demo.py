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
    assert done.stdout.endswith("7 firings of 3 triggers on 3 services: 1 incident, 1 wake.\n")
    briefing = done.stdout.partition("The agent received")[2].partition("The alerts of")[0]
    assert "v2.31.0" in briefing and "globex" in briefing
    assert re.search("inventory|checkout|web|search|payments", briefing)[0] == "inventory"
    assert list(tmp_path.iterdir()) == []
