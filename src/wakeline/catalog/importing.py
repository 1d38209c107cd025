"""Applying a catalog document to a draft."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Source, Subscription, Trigger
from wakeline.catalog.projects import join_project, put_project
from wakeline.catalog.sources import put_source
from wakeline.catalog.specs import ProjectSpec, SourceSpec, SubscriptionSpec
from wakeline.catalog.subscriptions import put_subscriptions
from wakeline.catalog.triggers import put_trigger
from wakeline.catalog.yaml_text import YamlText, expand
from wakeline.model.errors import Invalid, NotFound
from wakeline.model.spec import InvalidSpec, Location, choices, dotted
from wakeline.model.triggers import TriggerSpec

Mode = Literal["merge", "replace"]
S = TypeVar("S", bound=BaseModel)

SECTIONS = ("projects", "sources", "triggers", "subscriptions")
_TARES_KEYS = {"views", "usecases", "view", "recipe", "type", "params"}  # read here, or derived
_FAULTS_SHOWN = 10


def import_catalog(
    draft: Draft, text: str, mode: Mode, variables: Mapping[str, str] | None
) -> dict[str, list[str]]:
    """Returns the names in each section. Without `variables`, `${NAME}` is plain text."""
    source = YamlText(text)
    try:
        document = source.value if variables is None else expand(source.value, variables)
        return _Import(draft, source, document).run(mode)
    except InvalidSpec as error:
        lines = [
            f"line {source.line(place)}: {dotted(place) or 'the catalog'}: {message}"
            for place, message in error.faults[:_FAULTS_SHOWN]
        ]
        raise Invalid("\n".join(lines)) from None


class _Import:
    def __init__(self, draft: Draft, text: YamlText, document: Any) -> None:
        self._draft = draft
        self._text = text
        self._faults: list[tuple[Location, str]] = []
        self._document = self._sections(document)

    def run(self, mode: Mode) -> dict[str, list[str]]:
        draft = self._draft
        projects = self._parse("projects", ProjectSpec)
        sources = self._parse("sources", SourceSpec)
        triggers = self._parse("triggers", TriggerSpec)
        subscriptions = self._parse("subscriptions", SubscriptionSpec)
        if mode == "replace":
            for entry in [*draft.all(Source).values(), *draft.all(Trigger).values()]:
                draft.drop(entry)
        self._each("projects", projects, put_project)
        self._each("sources", sources, put_source)
        self._each("projects", projects, _gather_sources)
        self._each("triggers", _placed_in_projects(triggers, projects), put_trigger)
        self._each("projects", projects, _gather_triggers)
        # A document with no word on subscriptions leaves those of its triggers alone.
        restated = mode == "replace" and "subscriptions" in self._document
        for subscription in list(draft.all(Subscription).values()):
            orphaned = subscription.trigger and subscription.trigger not in draft.all(Trigger)
            if restated or orphaned:
                draft.drop(subscription)
        subscribed = self._each("subscriptions", subscriptions, put_subscriptions)
        return {
            "projects": [spec.name for spec in projects],
            "sources": [spec.name for spec in sources],
            "triggers": [spec.name for spec in triggers],
            "subscriptions": [entry.name for entries in subscribed for entry in entries],
        }

    def _sections(self, document: Any) -> dict[str, Any]:
        if isinstance(document, list) and all(
            isinstance(entry, dict) and "connector" in entry for entry in document
        ):
            self._text.nest_under("sources")
            return {"sources": document}
        if not isinstance(document, dict) or not document.keys() & {*SECTIONS, "usecases"}:
            raise InvalidSpec.at(message=f"must have one of the lists {', '.join(SECTIONS)}")
        self._warn_of_unknown_keys(document, SECTIONS, ())
        return {"projects": document.get("usecases")} | document

    def _parse(self, section: str, model: type[S]) -> list[S]:
        entries = self._document.get(section) or []
        if not isinstance(entries, list):
            raise InvalidSpec.at(section, message="must be a list; start each entry with a dash")
        specs: list[S] = []
        names: set[str | None] = set()
        for index, entry in enumerate(entries):
            with self._noting_faults(section, index):
                specs.append(model.model_validate(self._unfolded(entry)))
                self._warn_of_unknown_keys(entry, model.model_fields, (section, index))
                if (name := getattr(specs[-1], "name", None)) and name in names:
                    raise InvalidSpec.at("name", message=f"{name!r} is declared twice")
                names.add(name)
        self._stop_at_faults()
        return specs

    def _unfolded(self, entry: Any) -> Any:
        """Tares lets a trigger take its sources, filters and key field from a named view."""
        if not isinstance(entry, dict):
            return entry
        if "recipe" in entry:
            return {"template": entry["recipe"]} | entry
        if "view" not in entry:
            return entry
        views = self._document.get("views")
        for view in views if isinstance(views, list) else []:
            if isinstance(view, dict) and view.get("name") == entry["view"]:
                return {key: view.get(key) for key in ("sources", "filters", "key_field")} | entry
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

    def _warn_of_unknown_keys(self, entry: dict[str, Any], known: Any, place: Location) -> None:
        for key in entry:
            if key not in known and key not in _TARES_KEYS:
                self._draft.warnings.append(
                    f"line {self._text.line((*place, key))}: {dotted((*place, key))} is ignored; "
                    + choices(key, known)
                )


def _placed_in_projects(
    triggers: list[TriggerSpec], projects: list[ProjectSpec]
) -> list[TriggerSpec]:
    """So that such a trigger's sources do not join Default on the way to its project."""
    homes = {o.name: p.name for p in projects for o in p.objects if o.kind == "trigger"}
    return [t.model_copy(update={"project": homes.get(t.name, t.project)}) for t in triggers]


def _gather_sources(draft: Draft, spec: ProjectSpec) -> None:
    for member in spec.objects:
        if member.kind == "source":
            join_project(draft, draft.get(Source, member.name), draft.project(spec.name).id)


def _gather_triggers(draft: Draft, spec: ProjectSpec) -> None:
    for member in spec.objects:
        if member.kind == "trigger":
            trigger = draft.get(Trigger, member.name).spec
            put_trigger(draft, trigger.model_copy(update={"project": spec.name}))
