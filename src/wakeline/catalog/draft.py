"""A catalog being changed. Nothing that runs sees it until it is complete and stored."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from wakeline.catalog.agent_specs import AgentSpec
from wakeline.catalog.catalog import Catalog, E, Entries
from wakeline.catalog.entries import Entry
from wakeline.model.access import Caller
from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.slack import NO_TOKEN
from wakeline.net.guard import Guard


@dataclass(frozen=True)
class Circumstances:
    """What a change needs to know of the running server."""

    now: Micros
    head: Position
    has_events: Callable[[str], bool]
    check_subscriber: Callable[[str], str]  # gives the URL in its clean form, or raises Invalid
    guard: Guard
    allow_private_subscribers: bool
    obstacle: Callable[[AgentSpec], tuple[str, str] | None]  # why it cannot run, and what to do
    has_slack_token: bool  # in the environment


class Draft(Entries):
    def __init__(self, base: Catalog, caller: Caller, circumstances: Circumstances) -> None:
        super().__init__(base.everything().values())
        self.base = base
        self.caller = caller
        self.circumstances = circumstances
        self.warnings: list[str] = []

    def put(self, entry: E) -> E:
        """Add or replace an entry. One that equals the stored one keeps its times."""
        now = self.circumstances.now
        stored = self.base.all(type(entry)).get(entry.name)
        if stored and _content(stored) == _content(entry):
            entry = stored
        else:
            times = {"created_at": stored.created_at if stored else now, "updated_at": now}
            entry = entry.model_copy(update=times)
        self._by_kind[entry.kind][entry.name] = entry
        return entry

    def amend(self, entry: E, **changes: Any) -> E:
        fields = {name: getattr(entry, name) for name in type(entry).model_fields}
        return self.put(type(entry)(**fields | changes))

    def warn_if_slack_is_not_set_up(self, user: str) -> None:
        if not (self.circumstances.has_slack_token or self.slack_token):
            self.warnings.append(f"{user} cannot be posted to yet: {NO_TOKEN}")

    def drop(self, entry: Entry) -> None:
        del self._by_kind[entry.kind][entry.name]


def _content(entry: Entry) -> dict[str, Any]:
    return entry.model_dump(exclude={"created_at", "updated_at"})
