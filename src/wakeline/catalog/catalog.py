"""One consistent state of everything declared."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TypeVar, cast

from wakeline.catalog.entries import (
    KINDS,
    SLACK_BOT_TOKEN,
    Agent,
    Credential,
    DeclaredService,
    Entry,
    Project,
    Silence,
    Skill,
    Source,
    Subscription,
    Trigger,
)
from wakeline.catalog.specs import DEFAULT_PROJECT
from wakeline.model.durations import Micros
from wakeline.model.errors import NotFound
from wakeline.model.firings import AGENT_CHANNELS
from wakeline.model.runs import FINDINGS_SOURCE
from wakeline.model.selection import SourceView
from wakeline.model.spec import InvalidSpec, choices
from wakeline.model.triggers import TriggerSpec

E = TypeVar("E", bound=Entry)


class Entries:
    """Entries by kind and name."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self._by_kind: dict[str, dict[str, Entry]] = {kind: {} for kind in KINDS}
        for entry in sorted(entries, key=lambda entry: entry.name):
            self._by_kind[entry.kind][entry.name] = entry

    def everything(self) -> dict[tuple[str, str], Entry]:
        return {
            (kind, name): entry
            for kind, entries in self._by_kind.items()
            for name, entry in entries.items()
        }

    def all(self, kind: type[E]) -> Mapping[str, E]:
        return cast("Mapping[str, E]", self._by_kind[kind.kind])

    def get(self, kind: type[E], name: str) -> E:
        entries = self.all(kind)
        if name not in entries:
            raise NotFound(f"there is no {kind.kind} {name[:130]!r}; {choices(name, entries)}")
        return entries[name]

    def named_at(self, kind: type[E], name: str, *place: str | int) -> E:
        """The entry that the user's input names at `place`, which an error then points to."""
        try:
            return self.get(kind, name)
        except NotFound as error:
            raise InvalidSpec.at(*place, message=error.message) from None

    def project(self, name_or_id: str | None) -> Project:
        by_id = (project for project in self.all(Project).values() if project.id == name_or_id)
        return next(by_id, None) or self.get(Project, name_or_id or DEFAULT_PROJECT)

    def project_name(self, project: str | None) -> str | None:
        """The id itself, if that project has been deleted."""
        return next((one.name for one in self.all(Project).values() if one.id == project), project)

    def views(self, sources: Iterable[str], project: str | None = None) -> tuple[SourceView, ...]:
        """Of those of these sources that exist. With `project`, only its findings are seen."""
        known = self.all(Source)
        found = (known[name] for name in dict.fromkeys(sources) if name in known)
        return tuple(
            replace(source.view, project=project) if source.is_findings else source.view
            for source in found
        )

    def sources_of(self, project: str | None) -> list[str]:
        """What the project can read: its sources, and the findings. None stands for all."""
        return [
            source.name
            for source in self.all(Source).values()
            if project is None or project in source.projects or source.is_findings
        ]

    def context_of(self, spec: TriggerSpec) -> list[str]:
        """The sources that the trigger's briefing may read, its own first."""
        allowed = self.sources_of(spec.project)
        more = spec.emit.listed_sources if spec.emit.context_sources else sorted(allowed)
        wanted = dict.fromkeys((*spec.sources, *more, FINDINGS_SOURCE))
        return [name for name in wanted if name in allowed]

    def skills_of(self, project: str | None) -> dict[str, Skill]:
        skills = sorted(self.all(Skill).items())
        return {name: one for name, one in skills if project is None or project in one.projects}

    def services_of(self, project: str) -> dict[str, DeclaredService]:
        """By the names that users gave them."""
        entries = self.all(DeclaredService).values()
        return {one.spec.name: one for one in entries if one.spec.project == project}

    def services_followed_by(self, subscription: Subscription) -> set[str] | None:
        """Their names, casefolded. None stands for all."""
        if not (subscription.services or subscription.owners):
            return None
        named = {name.casefold() for name in subscription.services}
        owners = {name.casefold() for name in subscription.owners}
        return named | {
            name.casefold()
            for name, one in self.services_of(subscription.project or "").items()
            if (one.spec.owner or "").casefold() in owners
            or not named.isdisjoint(map(str.casefold, one.spec.aliases))
        }

    def entity_label(self, sources: Iterable[str]) -> str | None:
        """The first primary label among these sources."""
        return next((view.key_label for view in self.views(sources) if view.key_label), None)

    def triggers_using(self, source: str) -> list[Trigger]:
        return [
            trigger
            for trigger in self.all(Trigger).values()
            if source in trigger.spec.sources or source in trigger.spec.emit.listed_sources
        ]

    def silences_of(self, trigger: str) -> list[Silence]:
        return [one for one in self.all(Silence).values() if one.spec.trigger in (None, trigger)]

    @property
    def slack_token(self) -> str | None:
        stored = self.all(Credential).get(SLACK_BOT_TOKEN)
        return stored.value if stored else None

    def subscribers(self, trigger: Trigger) -> list[Subscription]:
        """By firing: its agents, and each URL once, even if on both trigger and project."""
        subscriptions = [one for one in self.all(Subscription).values() if one.per == "firing"]
        by_url = {s.url: s for s in subscriptions if s.project == trigger.spec.project}
        by_url |= {s.url: s for s in subscriptions if s.trigger == trigger.name}
        agents = (one for one in self.all(Agent).values() if one.wakes.get(trigger.name))
        return [*by_url.values(), *(agent.lane("agent") for agent in agents)]

    def incident_subscribers(self, project: str) -> list[Subscription]:
        """The URLs and agents that the project's incidents wake."""
        subscriptions = self.all(Subscription).values()
        agents = (one for one in self.all(Agent).values() if one.is_woken_by_incidents)
        return [
            *(one for one in subscriptions if one.per == "incident" and one.project == project),
            *(agent.lane("agent") for agent in agents if agent.spec.project == project),
        ]

    def all_subscribers(self, trigger: Trigger) -> list[Subscription]:
        """By firing and by incident. A schedule opens no incident."""
        spec = trigger.spec
        by_incident = [] if spec.condition.every else self.incident_subscribers(spec.project)
        return [*self.subscribers(trigger), *by_incident]


class Catalog(Entries):
    """Never changes; a change makes a new one."""

    @cached_property
    def lanes(self) -> Mapping[str, Subscription]:
        """All that the outbox delivers to. A disabled agent stays, to settle what waits for it."""
        agents = self.all(Agent).values()
        own = (agent.lane(channel) for agent in agents for channel in AGENT_CHANNELS)
        return {**self.all(Subscription), **{lane.name: lane for lane in own}}

    @cached_property
    def secrets(self) -> set[str]:
        return {secret for entry in self.everything().values() for secret in entry.secrets()}

    def at_ingest_path(self, path: str, now: Micros) -> Source | None:
        source = self._by_ingest_path.get(path)
        return source if source and path in source.ingest_paths(now) else None

    @cached_property
    def _by_ingest_path(self) -> Mapping[str, Source]:
        sources = self.all(Source)
        old = {one.old_ingest_key: one for one in sources.values() if one.old_ingest_key}
        return {**old, **sources, **{source.ingest_key: source for source in sources.values()}}
