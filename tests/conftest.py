import os

import pytest
from hypothesis import settings

from tests.support.clock import ManualClock

pytest_plugins = ["tests.support.postgres", "tests.support.server", "tests.support.process"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture
def clock():
    return ManualClock()
