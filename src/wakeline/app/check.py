"""Validating a catalog with no server: it is tried on empty stores, in a temporary directory."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from wakeline.app.dependencies import idle_dependencies
from wakeline.catalog.draft import Draft
from wakeline.catalog.importing import import_catalog
from wakeline.catalog.projects import put_project
from wakeline.catalog.specs import DEFAULT_PROJECT, ProjectSpec
from wakeline.model.access import ROOT
from wakeline.model.clock import Clock
from wakeline.model.settings import Settings
from wakeline.operations.catalog import ImportRequest

Names = dict[str, list[str]]  # by section


async def check_catalog(
    request: ImportRequest, *, allow_link_local: bool
) -> tuple[Names, list[str]]:
    """What the catalog declares, and its warnings. Raises Invalid as `wakeline apply` would."""

    def trial(draft: Draft) -> tuple[Names, list[str]]:
        # Whether a model, Slack and mail are set up is a fact about the server, not the catalog.
        draft.circumstances = replace(
            draft.circumstances, obstacle=lambda _: None, has_slack_token=True, has_smtp=True
        )
        names = import_catalog(draft, request.texts, "merge", request.variables)
        return names, list(dict.fromkeys(draft.warnings))

    with TemporaryDirectory(prefix="wakeline-check-") as directory:
        settings = Settings(Path(directory), allow_link_local=allow_link_local)
        async with idle_dependencies(settings, Clock()) as deps:
            default = ProjectSpec(name=DEFAULT_PROJECT)
            await deps.catalog_manager.change(ROOT, lambda draft: put_project(draft, default))
            return await deps.catalog_manager.change(ROOT, trial, dry_run=True)
