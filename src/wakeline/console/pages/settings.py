"""Keys, the catalog as a document, and storage."""

import hashlib

from starlette.responses import Response

from wakeline.console.forms.form import Form
from wakeline.console.routing import Answer, Pages
from wakeline.console.visit import Page, Redirect, Visit, paged, url
from wakeline.model.errors import NotFound
from wakeline.operations import catalog, keys, projects, status

pages = Pages()


@pages.get("/settings")
async def first_tab(visit: Visit) -> Answer:
    return Redirect(url("settings", "keys" if visit.caller.has("admin") else "storage"))


@pages.form("/settings/keys")
async def api_keys(visit: Visit) -> Answer:
    call = visit.call
    form, made = Form(visit, keys.KeyRequest), None
    if form.is_sent:
        with form.showing_errors():
            made = await keys.create_key(call, keys.KeyRequest(**form.data()))
            form.fill(None)
    newest_first = reversed((await keys.list_keys(call))["keys"])
    return Page(
        "settings/keys.html",
        form.status,
        form=form,
        made=made,
        keys=paged(visit, sorted(newest_first, key=lambda key: bool(key["revoked_at"]))),
        projects=(await projects.list_projects(call))["projects"],
    )


@pages.form("/settings/keys/{key_id}/revoke")
async def revoke_key(visit: Visit, key_id: str) -> Answer:
    if not visit.is_post:
        for key in (await keys.list_keys(visit.call))["keys"]:
            if key["id"] == key_id:
                return Page("settings/revoke.html", key=key)
        raise NotFound(f"there is no key with the id {key_id[:40]!r}")
    revoked = await keys.revoke_key(visit.call, key_id)
    return Redirect(url("settings", "keys"), f"The key is {revoked['note']}.")


@pages.form("/settings/catalog")
async def import_catalog(visit: Visit) -> Answer:
    visit.caller.require("admin")
    form = Form(visit, catalog.ImportRequest, without=("dry_run", "variables"))
    plan, reviewed = None, ""
    if form.is_sent:
        with form.showing_errors():
            # As typed, since trimming would shift the line numbers of errors, and any indent.
            request = catalog.ImportRequest(**form.data() | _document(form), dry_run=True)
            plan = await catalog.apply_catalog(visit.call, request)
            reviewed = hashlib.sha256(repr(plan["changes"]).encode()).hexdigest()
            # Only what was shown is applied; any other changes are shown first.
            if visit.field("apply") == reviewed:
                await catalog.apply_catalog(
                    visit.call, request.model_copy(update={"dry_run": False})
                )
                return Redirect(url("settings", "catalog"), "Applied the catalog.")
    return Page("settings/catalog.html", form.status, form=form, plan=plan, reviewed=reviewed)


@pages.get("/settings/export")
async def export_catalog(visit: Visit) -> Answer:
    headers = {"content-disposition": 'attachment; filename="catalog.yaml"'}
    return Response(await catalog.export(visit.call), 200, headers, "application/yaml")


@pages.get("/settings/storage")
async def storage(visit: Visit) -> Answer:
    usage = await status.usage(visit.call)
    largest = sorted(usage["sources"], key=lambda source: -source["events"])
    return Page("settings/storage.html", usage=usage, sources=paged(visit, largest))


def _document(form: Form) -> dict[str, str]:
    return {} if form["yaml"].is_blank else {"yaml": form["yaml"].text}
