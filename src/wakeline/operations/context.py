"""What every operation is given: its dependencies, and who is calling."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

from wakeline.agent.findings import Publisher
from wakeline.agent.providers import Providers
from wakeline.agent.runner import Runner
from wakeline.briefing.compose import Briefer
from wakeline.briefing.roller import Roller
from wakeline.catalog.catalog import Catalog
from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Project, Silence
from wakeline.catalog.exporting import differences
from wakeline.catalog.impact import effects_of, listed
from wakeline.catalog.keys import Keyring
from wakeline.catalog.manager import CatalogManager
from wakeline.delivery.composer import Composer
from wakeline.delivery.failures import FailureCount
from wakeline.delivery.outbox import Outbox
from wakeline.incidents.grouper import Grouper
from wakeline.ingest.health import HealthBoard
from wakeline.ingest.intake import Intake
from wakeline.ingest.polling import Polling
from wakeline.ingest.writer import Writer
from wakeline.model.access import Caller
from wakeline.model.clock import Clock
from wakeline.model.durations import Micros
from wakeline.model.errors import Forbidden, NotFound, WouldBreak
from wakeline.model.selection import SourceView
from wakeline.model.settings import Settings
from wakeline.model.spec import choices
from wakeline.net.client import Http
from wakeline.runtime.peers import Peers
from wakeline.runtime.threads import Threads
from wakeline.runtime.workers import Workers
from wakeline.services.atlas import Atlas
from wakeline.services.learner import Learner
from wakeline.store.control.audit import AuditEntry
from wakeline.store.control.marks import Loss
from wakeline.store.control.store import ControlStore
from wakeline.store.data_dir import DataDir
from wakeline.store.events.store import EventStore
from wakeline.triggers.evaluator import Evaluator
from wakeline.upkeep.expiry import Expiry
from wakeline.upkeep.running_time import RunningTime
from wakeline.upkeep.storage import Storage
from wakeline.upkeep.watchdog import Watchdog

if TYPE_CHECKING:
    from wakeline.signin.provider import OpenIdProvider

T = TypeVar("T")
Json = dict[str, Any]


@dataclass(frozen=True)
class Dependencies:
    settings: Settings
    clock: Clock
    started_at: Micros
    data_dir: DataDir
    peers: Peers
    events: EventStore
    control: ControlStore
    readers: Threads  # for users' queries of the event store; triggers have their own
    copier: Threads  # for backups, exports and imports
    importing: asyncio.Lock
    http: Http
    catalog_manager: CatalogManager
    keyring: Keyring
    openid: "OpenIdProvider | None"
    storage: Storage
    loss: Loss | None
    running_time: RunningTime
    expiry: Expiry
    writer: Writer
    intake: Intake
    health: HealthBoard
    polling: Polling
    services: Atlas
    learner: Learner
    evaluator: Evaluator
    grouper: Grouper
    briefer: Briefer
    roller: Roller
    composer: Composer
    outbox: Outbox
    failed_deliveries: FailureCount
    publisher: Publisher
    providers: Providers
    runner: Runner
    watchdog: Watchdog
    running_totals: Workers
    slack_jobs: Workers
    chores: Workers  # of this node
    shared_chores: Workers  # done by one node for all


class Previewed(Exception):
    """Ends an operation's dry run at the point where it would have changed the catalog."""

    def __init__(self, reply: Json) -> None:
        self.reply = reply


@dataclass(frozen=True)
class Call:
    deps: Dependencies
    caller: Caller
    is_forced: bool = False
    is_dry_run: bool = False
    is_by_tool: bool = False  # a model made it
    notes: Json = field(default_factory=dict)  # the `effects` and `warnings` of its change

    @property
    def catalog(self) -> Catalog:
        return self.deps.catalog_manager.current

    def forced(self) -> Self:
        """Its changes are made even if they break something."""
        return replace(self, is_forced=True)

    def dry_run(self) -> Self:
        """An operation then answers the `changes` and `effects` that it would have."""
        return replace(self, is_dry_run=True)

    async def change(self, edit: Callable[[Draft], T], *, dry_run: bool = False) -> T:
        """Every change of the catalog comes through here, and is asked what it would break."""

        def review(draft: Draft) -> None:
            # A key may subscribe with `read`. A person's subscription would outlast their role.
            if self.caller.is_person and any(
                not isinstance(new or old, Silence) for old, new in draft.differences()
            ):
                self.caller.require("admin", narrowed=True)
            effects = effects_of(draft)
            self.notes.update(effects=effects, warnings=list(dict.fromkeys(draft.warnings)))
            if self.is_dry_run:
                plan = {"ok": True, "dry_run": True, "changes": differences(draft)}
                raise Previewed(plan | self.notes)
            if (broken := [one for one in effects if one["breaks"]]) and not (
                self.is_forced or dry_run
            ):
                raise WouldBreak(
                    f"with this change {listed(broken)}; adapt that first, or force the change",
                    details={"effects": effects},
                )

        manager = self.deps.catalog_manager
        return await manager.change(self.caller, edit, review=review, dry_run=dry_run)

    async def audit(self, action: str, kind: str, name: str, detail: str = "") -> None:
        """Note what the caller has done outside the catalog."""
        entry = AuditEntry.by(self.caller, self.deps.clock.now(), action, kind, name, detail)
        await asyncio.to_thread(self.deps.control.audit.add, entry)

    def project_id(self, name_or_id: str | None) -> str | None:
        """The project that the call is confined to: the one asked for, else the key's, if any."""
        own = self.caller.project
        if own and name_or_id and name_or_id not in (own, self.catalog.project(own).name):
            raise Forbidden(
                "you are working in another project; switch to this one, if you have a role in it"
                if self.caller.is_person
                else "a project key reaches only its own project"
            )
        try:
            return own or (self.catalog.project(name_or_id).id if name_or_id else None)
        except NotFound:
            if self.caller.has("read"):
                raise  # which lists the projects
            raise NotFound(f"there is no project {str(name_or_id)[:130]!r}") from None

    def project(self, name_or_id: str | None) -> Project:
        """The one asked for, else the key's, else Default."""
        return self.catalog.project(self.project_id(name_or_id))

    def readable(
        self, project: str | None = None, sources: Sequence[str] = ()
    ) -> tuple[SourceView, ...]:
        """The sources that the caller may read, narrowed to a project and to names if given."""
        self.caller.require("read", narrowed=True)
        project = self.project_id(project)
        allowed = self.catalog.sources_of(project)
        for name in sources:
            if name not in allowed:
                raise NotFound(
                    f"there is no source {name[:130]!r}; {choices(name, allowed)}", field="sources"
                )
        return self.catalog.views(sources or sorted(allowed), project)
