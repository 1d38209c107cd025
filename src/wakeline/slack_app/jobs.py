"""The Slack app's background jobs, each on one node at a time. Without tokens there are none."""

from functools import partial

from wakeline.catalog.catalog import Catalog
from wakeline.delivery.slack.setup import setup_of
from wakeline.delivery.slack.updater import Updater
from wakeline.operations.context import Dependencies
from wakeline.runtime.peers import Job
from wakeline.slack_app.connection import stay_connected
from wakeline.slack_app.handler import ACTED
from wakeline.slack_app.inbox import Inbox


class SlackJobs:
    def __init__(self, deps: Dependencies) -> None:
        self._deps = deps
        self._inbox = Inbox(deps, partial(self._report, "requests"))
        self._updater = Updater(
            deps.settings, lambda: deps.catalog_manager.current, deps.control, deps.http, deps.clock
        )
        self._was_interactive = False
        deps.peers.listeners[ACTED] = self._updater.hurry

    async def follow(self, catalog: Catalog) -> None:
        setup = setup_of(self._deps.settings, catalog)
        self._was_interactive |= setup.is_interactive
        jobs: dict[str, tuple[object, Job]] = {}
        if setup.bot_token:
            updating = partial(self._updater.run, partial(self._report, "updates"))
            jobs["updates"] = setup.bot_token, updating
        if setup.app_token:
            report = partial(self._report, "connection")
            connecting = partial(stay_connected, self._deps, setup, self._inbox.receive, report)
            jobs["connection"] = (setup.app_token, setup.bot_token), connecting
        # It is never stopped from here: a silence changes the catalog, so it may be the caller.
        if self._was_interactive:
            jobs["requests"] = None, self._inbox.run
        await self._deps.slack_jobs.keep(jobs)

    def _report(self, job: str, failure: str | None) -> None:
        if failure:
            self._deps.slack_jobs.failures[job] = failure
        else:
            self._deps.slack_jobs.recovered(job)
