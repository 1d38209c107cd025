"""An http_poll source without a server: its pages are stored the way that the poller does."""

import json

from wakeline.connectors.base import Poll
from wakeline.connectors.http_poll.config import HttpPollConfig
from wakeline.connectors.http_poll.connector import HttpPoll
from wakeline.model.problems import Problems
from wakeline.net.client import Http


class Killed(Exception):
    pass


class PolledApi:
    def __init__(self, clock, url, **config):
        self.clock = clock
        self.config = {"url": url, **config}
        self.http = Http(clock)
        self.cursor = None
        self.seen = {}  # identity -> when a page last had it
        self.records = []
        self.pages = []
        self.problems = Problems()

    @property
    def ids(self):
        return [record.item.value["id"] for record in self.records]

    async def poll(self, after="10s", killed_at_page=None):
        """The new records. Each poll has a fresh connector, as it would after a restart."""
        self.clock.advance(after)
        asked_at = self.clock.now()
        self.clock.advance(1)
        connector = HttpPoll("api", HttpPollConfig.model_validate(self.config))
        poll = Poll(self.http, self.clock, self.cursor, self._known, self.problems)
        before, self.pages = len(self.records), []
        async for page in connector.poll(poll):
            self.pages.append(page)
            for record in page.records:
                if record.identity not in self.seen:
                    self.records.append(record)
                if record.identity is not None:
                    self.seen[record.identity] = asked_at
            if len(self.pages) == killed_at_page:
                raise Killed  # the events are stored, and the cursor is not
            self.cursor = json.loads(json.dumps(page.cursor))
            if page.forget_before is not None:
                self.seen = {i: at for i, at in self.seen.items() if at >= page.forget_before}
        return self.records[before:]

    async def _known(self, identities):
        return self.seen.keys() & set(identities)
