import gc
import os

import pytest
from hypothesis import settings

from tests.support.clock import ManualClock

pytest_plugins = [
    "tests.support.postgres",
    "tests.support.postgres_source",
    "tests.support.clickhouse",
    "tests.support.control_stores",
    "tests.support.event_stores",
    "tests.support.cluster",
    "tests.support.server",
    "tests.support.process",
    "tests.support.killable",
    "tests.support.prometheus",
    "tests.support.alertmanager",
    "tests.support.glewlwyd",
]

# No test may reach the Docker daemon of the machine that it runs on.
os.environ["DOCKER_HOST"] = "unix:///nonexistent/docker.sock"

# As in `wakeline up`. With every SDK loaded, a full collection takes half a second.
gc.set_threshold(50_000, 20, 20)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """One more than there are cores, as many tests wait for a real program."""
    return (os.cpu_count() or 1) + 1


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture
def clock():
    return ManualClock()
