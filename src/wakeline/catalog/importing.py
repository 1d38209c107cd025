"""Applying a catalog document to a draft."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from wakeline.catalog.agent_specs import AgentSpec, McpServerSpec, WiringSpec
from wakeline.catalog.agents import put_agent, put_mcp_server, wire
from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import (
    Agent,
    DeclaredService,
    McpServer,
    Silence,
    Source,
    Subscription,
    Trigger,
)
from wakeline.catalog.files import CatalogFiles
from wakeline.catalog.leftovers import left_in_place
from wakeline.catalog.membership import admit, pause_project, resume_project
from wakeline.catalog.projects import put_project
from wakeline.catalog.service_specs import ServiceSpec
from wakeline.catalog.services import check_service, put_service
from wakeline.catalog.silences import put_silence
from wakeline.catalog.skills import put_skill
from wakeline.catalog.sources import provide_own_sources, put_source
from wakeline.catalog.specs import ProjectSpec, SkillSpec, SourceSpec, SubscriptionSpec
from wakeline.catalog.subscriptions import put_declared_subscriptions
from wakeline.catalog.triggers import drop_orphans, put_trigger
from wakeline.catalog.wiring import check_agent
from wakeline.model.errors import Invalid, NotFound
from wakeline.model.runs import FINDINGS_SOURCE
from wakeline.model.silences import SilenceSpec
from wakeline.model.spec import LENIENT, InvalidSpec, Location
from wakeline.model.triggers import TriggerSpec

Mode = Literal["merge", "replace"]
S = TypeVar("S", bound=BaseModel)

_WIRING_IGNORED = "is ignored here; `wiring` is a list at the top of the catalog"


def import_catalog(
    draft: Draft,
    text: str | Mapping[str, str],
    mode: Mode,
    variables: Mapping[str, str] | None,
    *,
    lenient: bool = False,
) -> dict[str, list[str]]:
    """Returns the names in each section, and as `kept` what `replace` left.

    `text` is one document, or several by their files' names. `variables` fill in `${NAME}`.
    """
    files = CatalogFiles({"": text} if isinstance(text, str) else text, variables, lenient=lenient)
    draft.is_lenient = lenient
    draft.warnings += files.warnings
    try:
        return _Import(draft, files).run(mode)
    except InvalidSpec as error:
        raise Invalid("\n".join(files.describe(error))) from None


class _Import:
    def __init__(self, draft: Draft, files: CatalogFiles) -> None:
        self._draft = draft
        self._files = files
        self._faults: list[tuple[Location, str]] = []
        self._document = files.sections

    def run(self, mode: Mode) -> dict[str, list[str]]:
        draft = self._draft
        projects = self._parse("projects", ProjectSpec)
        sources = self._parse("sources", SourceSpec)
        triggers = self._parse("triggers", TriggerSpec)
        servers = self._parse("mcp_servers", McpServerSpec)
        agents = self._parse("agents", AgentSpec)
        wiring = self._parse("wiring", WiringSpec)
        skills = self._parse("skills", SkillSpec)
        services = self._parse("services", ServiceSpec, has_unique_names=False)
        subscriptions = self._parse("subscriptions", SubscriptionSpec)
        silences = self._parse("silences", SilenceSpec)
        if mode == "replace":
            for entry in draft.everything().values():
                is_replaced = isinstance(entry, Source | Trigger | Agent | McpServer)
                if is_replaced and entry.handle != f"source:{FINDINGS_SOURCE}":
                    draft.drop(entry)
        self._each("projects", projects, put_project)
        self._each("sources", _homed(sources, projects, draft), put_source)
        provide_own_sources(draft, triggers)
        self._each("projects", projects, partial(_gather, only="source"))
        self._each("triggers", _placed(triggers, "trigger", projects), put_trigger)
        self._each("mcp_servers", _placed(servers, "mcp_server", projects), put_mcp_server)
        self._each("agents", _overridden(_placed(agents, "agent", projects), wiring), put_agent)
        self._each("wiring", wiring, wire)
        self._each("agents", agents, lambda d, spec: check_agent(d, d.get(Agent, spec.name)))
        self._each("skills", skills, put_skill)
        self._each("projects", projects, _gather)
        self._each("projects", projects, _pause)
        drop_orphans(draft)
        # These are also made at run time, so a document with no word on them leaves them alone.
        for entry in draft.everything().values() if mode == "replace" else ():
            is_optional = isinstance(entry, DeclaredService | Subscription | Silence)
            if is_optional and f"{entry.kind}s" in self._document:
                draft.drop(entry)
        self._each("services", services, partial(put_service, taken=set()))
        self._each("services", services, check_service)
        silenced = self._each("silences", silences, put_silence)
        subscribed = self._each(
            "subscriptions", subscriptions, partial(put_declared_subscriptions, declared={})
        )
        named = {
            "projects": [spec.name for spec in projects],
            "sources": [spec.name for spec in sources],
            "triggers": [spec.name for spec in triggers],
            "mcp_servers": [spec.name for spec in servers],
            "agents": [spec.name for spec in agents],
            "skills": [spec.name for spec in skills],
            "services": [spec.name for spec in services],
            "subscriptions": [entry.name for entries in subscribed for entry in entries],
            "silences": [entry.name for entry in silenced],
        }
        kept = left_in_place(draft, named, projects, sources, triggers) if mode == "replace" else []
        return named | {"kept": list(kept)}

    def _parse(self, section: str, model: type[S], *, has_unique_names: bool = True) -> list[S]:
        entries = self._document.get(section, [])
        specs: list[S] = []
        first_at: dict[str, int] = {}
        for index, entry in enumerate(entries):
            with self._noting_faults(section, index):
                specs.append(self._validated(model, self._unfolded(entry), section, index))
                if section == "agents" and entry.get("wiring"):  # as a GET has it
                    misplaced = InvalidSpec.at(section, index, "wiring", message=_WIRING_IGNORED)
                    self._draft.warnings += self._files.describe(misplaced)
                name = getattr(specs[-1], "name", None)
                if name and has_unique_names and first_at.setdefault(name, index) != index:
                    first = self._files.where(section, first_at[name])
                    raise InvalidSpec.at("name", message=f"{name!r} is declared twice; see {first}")
        self._stop_at_faults()
        return specs

    def _validated(self, model: type[S], entry: Any, *place: str | int) -> S:
        try:
            return model.model_validate(entry)
        except ValidationError as error:
            if not self._draft.is_lenient:
                raise
            spec = model.model_validate(entry, context=LENIENT)
            self._draft.warnings += self._files.describe(InvalidSpec.of(error).under(*place))
            return spec

    def _unfolded(self, entry: Any) -> Any:
        """Tares lets a trigger take its sources, filters and key field from a named view."""
        if not isinstance(entry, dict):
            return entry
        own = {key: value for key, value in entry.items() if key not in ("recipe", "view")}
        if "recipe" in entry:
            return {"template": entry["recipe"]} | own
        if not entry.get("view"):
            return own
        for view in self._document["views"]:
            if isinstance(view, dict) and view.get("name") == entry["view"]:
                return {key: view.get(key) for key in ("sources", "filters", "key_field")} | own
        raise InvalidSpec.at("view", message=f"there is no view {entry['view']!r} in this catalog")

    def _each(self, section: str, specs: list[S], put: Callable[[Draft, S], Any]) -> list[Any]:
        results = []
        for index, spec in enumerate(specs):
            with self._noting_faults(section, index):
                results.append(put(self._draft, spec))
        self._stop_at_faults()
        return results

    @contextmanager
    def _noting_faults(self, *place: str | int) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            self._faults += InvalidSpec.of(error).under(*place).faults
        except InvalidSpec as error:
            self._faults += error.under(*place).faults
        except NotFound as error:
            self._faults.append((place, error.message))

    def _stop_at_faults(self) -> None:
        if self._faults:
            raise InvalidSpec(self._faults)


def _placed(specs: list[S], kind: str, projects: list[ProjectSpec]) -> list[S]:
    """In the project that lists each, so that none passes through Default on its way there."""
    homes = {o.name: p.name for p in projects for o in p.objects if o.kind == kind}
    return [
        spec.model_copy(update={"project": home})
        if (home := homes.get(getattr(spec, "name", "")))
        else spec
        for spec in specs
    ]


def _homed(
    sources: list[SourceSpec], projects: list[ProjectSpec], draft: Draft
) -> list[SourceSpec]:
    """A new source that a project lists is not in Default too, whose briefings would read it."""
    unplaced = [one for one in sources if not (one.project or one.projects)]
    new = [one for one in unplaced if one.name not in draft.base.all(Source)]
    placed = {one.name: one for one in _placed(new, "source", projects)}
    return [placed.get(one.name, one) for one in sources]


def _overridden(agents: list[AgentSpec], wiring: list[WiringSpec]) -> list[AgentSpec]:
    """Where the wiring says what wakes an agent, it wins over the agent's own fields."""
    overridden = []
    for spec in agents:
        rows = [row for row in wiring if row.agent == spec.name and row.wake]
        row = next((row for row in rows if row.wake == spec.trigger), rows[0] if rows else None)
        changes = {"trigger": row.wake, "enabled": row.enabled} if row else {}
        overridden.append(spec.model_copy(update=changes))
    return overridden


def _gather(draft: Draft, spec: ProjectSpec, *, only: str | None = None) -> None:
    for member in spec.objects:
        if only in (None, member.kind):
            admit(draft, draft.project(spec.name).id, member)


def _pause(draft: Draft, spec: ProjectSpec) -> None:
    project = draft.project(spec.name)
    if spec.paused is not None and spec.paused != project.paused:
        (pause_project if spec.paused else resume_project)(draft, project)
