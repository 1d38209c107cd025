"""Presses and mentions from Slack, kept until they are answered, and then known by their ids."""

import msgspec
from sqlalchemy import delete, select, update

from wakeline.model.durations import DAY
from wakeline.model.slack_requests import SlackRequest
from wakeline.store.control.database import ControlDatabase, fetch_states, insert_new, row_of
from wakeline.store.control.schema import slack_requests

_KNOWN_FOR = 7 * DAY  # Slack sends a mention again when its message is edited
_is_pending = slack_requests.c.state.is_not(None)


class SlackRequestRows:
    def __init__(self, database: ControlDatabase) -> None:
        self._database = database

    def add(self, request: SlackRequest) -> None:
        """One that is known stays as it is."""
        is_old = slack_requests.c.at < request.at - _KNOWN_FOR
        with self._database.write() as connection:
            connection.execute(insert_new(connection, slack_requests), row_of(request, "id", "at"))
            connection.execute(delete(slack_requests).where(is_old, ~_is_pending))

    def pending(self) -> list[SlackRequest]:
        """Oldest first."""
        query = select(slack_requests.c.state).where(_is_pending)
        order = slack_requests.c.at, slack_requests.c.id
        return fetch_states(self._database, query.order_by(*order), SlackRequest)

    def save(self, request: SlackRequest) -> None:
        self._set(request.id, msgspec.to_builtins(request))

    def finish(self, request: SlackRequest) -> None:
        self._set(request.id, None)

    def _set(self, request_id: str, state: object) -> None:
        with self._database.write() as connection:
            connection.execute(update(slack_requests).filter_by(id=request_id).values(state=state))
