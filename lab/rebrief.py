"""A kept run's briefings, composed again by today's code."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from lab.recording import Recording
from wakeline.app.dependencies import idle_dependencies
from wakeline.delivery.dispatch import briefing_requests
from wakeline.delivery.precedents import precedents_of
from wakeline.model.clock import Clock
from wakeline.model.settings import Settings


async def rebrief(home, names):
    """Only the wakes that are scored. Prints their text if faults are named."""
    recording = Recording.load(home)
    recording.periods = [one for one in recording.periods if not names or one.name in names]
    with tempfile.TemporaryDirectory(prefix="wakeline-lab-") as scratch:
        # Opening a data directory may migrate it, and locks others out.
        data_dir = shutil.copytree(home / "wakeline/data", Path(scratch) / "data")
        async with idle_dependencies(Settings(data_dir=data_dir), Clock()) as deps:
            for period in recording.periods:
                for wake in recording.wakes_in(period)[: len(period.causes)]:
                    _compose_again(deps, wake.body)
                    if names:
                        print(wake.body["payload"], end="\n\n")
    return recording


def _compose_again(deps, body):
    firing = deps.control.firings.get(body["dispatch_id"])
    services = deps.services.map_of(firing.project)
    requests = briefing_requests([firing], deps.catalog_manager.current, services)
    recall = partial(precedents_of, deps.control.records, [firing])
    [briefing] = deps.briefer.compose(requests, recall)
    body |= {"payload": briefing.text, "briefing": briefing.data}
    if briefing.headline:
        body["title"] = briefing.headline
