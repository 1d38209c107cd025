"""API keys, and rotating them and ingest keys."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from wakeline.catalog import sources
from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Subscription
from wakeline.catalog.keys import caller_id, prefix
from wakeline.model.access import Scope
from wakeline.model.durations import Duration, parse_duration
from wakeline.model.errors import Invalid
from wakeline.model.spec import Spec, Title, lower_case
from wakeline.model.times import iso, iso_or_none
from wakeline.operations.context import Call, Json
from wakeline.operations.declaration import changes, destroys, reads

_INSTANCE_SCOPES = ["admin", "ingest", "read", "respond"]
_PROJECT_SCOPES = ["findings", "read", "respond"]


class KeyRequest(Spec):
    name: Title
    scopes: list[Annotated[Scope, BeforeValidator(lower_case)]] = Field(min_length=1)
    project: str | None = Field(None, description="Confines the key to one project.")


class Rotation(Spec):
    overlap: Duration = Field("24h", description="How long the old one works; 0s ends it now.")


_USUAL = Rotation()


@changes("POST /api/keys", status=201, narrowed=True)
async def create_key(call: Call, request: KeyRequest) -> Json:
    project = call.project_id(request.project)
    allowed = _PROJECT_SCOPES if project else _INSTANCE_SCOPES
    if not set(request.scopes) <= set(allowed):
        holder = "a project key" if project else "a key without a project"
        raise Invalid(f"{holder} can have only {', '.join(allowed)}", field="scopes")
    key, secret = await call.deps.keyring.issue(call.caller, request.name, request.scopes, project)
    created = {"id": key.id, "name": key.name, "scopes": key.scopes, "secret": secret}
    return created | {"project": project} if project else created


@changes("POST /api/projects/{project}/keys", status=201, narrowed=True)
async def create_project_key(call: Call, project: str, name: Title) -> Json:
    request = KeyRequest(name=name, scopes=["findings", "read"], project=project)
    return await create_key(call, request)


@reads("GET /api/keys", scope="admin", narrowed=True)
@reads("GET /api/projects/{project}/keys", scope="admin", narrowed=True)
async def list_keys(call: Call, project: str | None = None) -> Json:
    project = call.project_id(project)
    keys = [
        {
            "id": key.id,
            "name": key.name,
            "prefix": prefix(key.id),
            "scopes": key.scopes,
            "created_at": iso(key.created_at),
            "last_used_at": iso_or_none(key.last_used_at),
            "revoked_at": iso_or_none(key.revoked_at),
            "project": key.project,
            "project_name": call.catalog.project_name(key.project),
            "old_secret_until": iso_or_none(key.old_until),
            "old_secret_last_used_at": iso_or_none(key.old_last_used_at),
        }
        for key in call.deps.keyring.issued()
        if project in (None, key.project)
    ]
    return {"keys": keys, "enforced": call.deps.keyring.enforced, "scopes": _INSTANCE_SCOPES}


@destroys("POST /api/keys/{key_id}/rotate", narrowed=True)
async def rotate_key(call: Call, key_id: str, rotation: Rotation = _USUAL) -> Json:
    """Its id, scopes and subscriptions stay."""
    overlap = parse_duration(rotation.overlap)
    key, secret = await call.deps.keyring.rotate(call.caller, key_id, overlap)
    return {"id": key.id, "secret": secret, "old_secret_until": iso_or_none(key.old_until)}


@destroys("POST /api/sources/{name}/rotate", catalog=True)
async def rotate_ingest_key(call: Call, name: str, rotation: Rotation = _USUAL) -> Json:
    overlap = parse_duration(rotation.overlap)
    source = await call.change(lambda draft: sources.rotate_ingest_key(draft, name, overlap))
    until = iso(source.old_ingest_key_until)
    return {"name": name, "ingest_key": source.ingest_key, "old_ingest_key_until": until}


@destroys("DELETE /api/keys/{key_id}", narrowed=True)
async def revoke_key(call: Call, key_id: str) -> Json:
    """Its subscriptions go with it, or they would keep sending its holder the data."""
    holder = caller_id(await call.deps.keyring.revoke(call.caller, key_id))

    def unsubscribe(draft: Draft) -> int:
        made = [one for one in draft.all(Subscription).values() if one.made_by == holder]
        for subscription in made:
            draft.drop(subscription)
        return len(made)

    return {"ok": True, "note": f"revoked; subscriptions removed: {await call.change(unsubscribe)}"}


@reads("GET /api/whoami", scope=None)
async def whoami(call: Call) -> Json:
    caller = call.caller
    shown: Json = {"id": caller.id, "name": caller.name, "scopes": sorted(caller.scopes)}
    if caller.project:
        name = call.catalog.project(caller.project).name
        shown |= {"project": caller.project, "project_name": name}
    return shown
