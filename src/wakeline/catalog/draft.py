"""A catalog being changed. Nothing that runs sees it until it is complete and stored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from wakeline.catalog.agent_specs import AgentSpec
from wakeline.catalog.catalog import Catalog, E, Entries
from wakeline.catalog.entries import STAMPS, DeletedSource, Entry, Project, Upgrade
from wakeline.model.access import Caller
from wakeline.model.durations import Micros
from wakeline.model.errors import NameTaken
from wakeline.model.events import Position
from wakeline.model.slack import NO_TOKEN
from wakeline.model.spec import InvalidSpec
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
    has_smtp: bool
    seen_services: Callable[[str], frozenset[str]]  # the names in a project's map


class Draft(Entries):
    def __init__(
        self, base: Catalog, caller: Caller, circumstances: Circumstances, changes: int
    ) -> None:
        """`changes` is how often the catalog has been changed, as far as this store knows."""
        entries = base.everything().values()
        super().__init__(entries)
        self.base = base
        self.caller = caller
        self.circumstances = circumstances
        self.version = max([changes, *(entry.version for entry in entries)]) + 1
        self.warnings: list[str] = []
        # For a catalog that an earlier release took: what is refused only since then is a warning.
        self.is_lenient = False

    def put(self, entry: E) -> E:
        """Add or replace an entry. One that equals the stored one keeps its times and version."""
        now = self.circumstances.now
        stored = self._stored(entry)
        if stored and _content(stored) == _content(entry):
            entry = stored
        else:
            changed = dict.fromkeys(entry.changes_since(stored) if stored else (), self.version)
            stamps = {
                "created_at": stored.created_at if stored else now,
                "updated_at": now,
                "created_in": stored.created_in if stored else self.version,
                "changed_in": stored.changed_in | changed if stored else {},
            }
            entry = entry.model_copy(update=stamps)
        self._by_kind[entry.kind][entry.name] = entry
        return entry

    def check_is_free(self, kind: type[Entry], name: str) -> None:
        if name in self.all(kind):
            raise NameTaken(f"the {kind.kind} {name!r} exists; update it, or pick another name")

    def amend(self, entry: E, **changes: Any) -> E:
        fields = {name: getattr(entry, name) for name in type(entry).model_fields}
        return self.put(type(entry)(**fields | changes))

    def warn_if_slack_is_not_set_up(self, user: str) -> None:
        if not (self.circumstances.has_slack_token or self.slack_token):
            self.warnings.append(f"{user} cannot be posted to yet: {NO_TOKEN}")

    def drop(self, entry: Entry) -> None:
        del self._by_kind[entry.kind][entry.name]

    def object_to(self, subject: str, error: InvalidSpec) -> None:
        if not self.is_lenient:
            raise error
        self.warnings.append(f"{subject}: {error}")

    def differences(self) -> Iterator[tuple[Entry | None, Entry | None]]:
        """Each entry of the user's that is not as it was: before and after."""
        gone = self.base.everything()
        pairs: list[tuple[Entry | None, Entry | None]] = []
        for entry in self.everything().values():
            if stored := self._stored(entry):
                gone.pop((stored.kind, stored.name), None)
            pairs.append((stored, entry))
        for old, new in (*pairs, *((entry, None) for entry in gone.values())):
            if old is not new and not isinstance(new or old, Upgrade | DeletedSource):
                yield old, new

    def _stored(self, entry: E) -> E | None:
        """A project may have been renamed."""
        stored = self.base.all(type(entry))
        if isinstance(entry, Project) and entry.name not in stored:
            return next((one for one in stored.values() if vars(one)["id"] == entry.id), None)
        return stored.get(entry.name)


def _content(entry: Entry) -> dict[str, Any]:
    return entry.model_dump(exclude=STAMPS)
