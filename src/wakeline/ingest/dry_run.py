"""A poll that stores nothing."""

from collections.abc import Collection
from contextlib import aclosing
from typing import Any

from wakeline.connectors.base import Poll, PollConnector
from wakeline.ingest.mapping import Mapper
from wakeline.ingest.poller import explain, unseen
from wakeline.model.clock import Clock
from wakeline.model.errors import RemoteError
from wakeline.model.events import Event, Identity
from wakeline.model.problems import Problems
from wakeline.net.client import Http


async def first_page(
    connector: PollConnector[Any], http: Http, clock: Clock
) -> tuple[list[Event], Problems]:
    """The events that a new source would store first. Raises only RemoteError."""
    poll = Poll(http, clock, None, _nothing_known)
    records = []
    try:
        async with aclosing(connector.poll(poll)) as pages:
            async for page in pages:
                if records := unseen(page.records, set()):
                    break
    except Exception as error:
        raise RemoteError(explain(error, connector)) from None
    return Mapper(connector.view(), 0).events(records, poll.problems, clock.now()), poll.problems


async def _nothing_known(_: Collection[Identity]) -> set[Identity]:
    return set()
