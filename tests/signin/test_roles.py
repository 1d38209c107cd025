"""Each role can do just what it may."""

import pytest

from tests.console.test_signing_in import addresses
from tests.signin.team import GRANTS, open_incidents, sign_in
from wakeline.model.errors import Forbidden
from wakeline.model.roles import Person, roles_of
from wakeline.operations.context import Call
from wakeline.operations.declaration import every_operation

RESPONDING = ("/api/incidents/", "/api/silences")
ADMINS_READ = ("/keys", "/api/audit", "/api/mcp-servers", "/api/settings/model")


@pytest.fixture
async def incidents(server):
    return await open_incidents(server)


def may(role, project, declaration):
    method, path = declaration.route.split()
    if declaration.scope is None or (role, project) == ("admin", None):
        return True
    if project and not declaration.narrowed:
        return False
    if "subscribe" in path:  # which is refused only once it would change the catalog
        return True
    if declaration.kind == "reads" and not any(part in path for part in ADMINS_READ):
        return True
    if path.startswith(RESPONDING) and method != "GET":
        return role != "viewer"
    return role == "admin" and "/keys" in path


@pytest.mark.parametrize("project", [None, "shop"])
@pytest.mark.parametrize("role", ["viewer", "responder", "admin"])
async def test_over_every_operation(role, project):
    call = Call(None, Person("person:1", "ada", {project: role}).caller_in(project))
    for operation in every_operation():
        # Past the check of its scope, it fails on an argument that it does not have.
        expected = TypeError if may(role, project, operation.declaration) else Forbidden
        with pytest.raises((TypeError, Forbidden)) as raised:
            await operation.function(call, no_such_argument=1)
        assert raised.type is expected, operation.declaration.route


@pytest.mark.parametrize("group", ["on-call", "shop-leads"])
async def test_no_form_lets_a_lesser_role_change_the_catalog(
    server, glewlwyd, open_tab, incidents, group
):
    tab = await sign_in(open_tab(server), glewlwyd, "jo", group)
    before = (await server.http.get("/api/catalog/export")).text
    data = {"csrf": tab.value("csrf"), "paused": "true", "name": "x", "url": server.mock().url}
    data |= {"description": "x", "body": "x", "join": "bank", "scopes": "admin"}
    for path in addresses("POST"):
        path = path.replace("hook", "shop").replace("Default", "shop")
        assert (await tab.http.post(path, data=data)).status_code < 500, path
    assert (await server.http.get("/api/catalog/export")).text == before
    assert (await server.get("/api/keys"))["keys"] == []
    for project, incident in incidents.items():
        await tab.http.post(f"/incidents/{incident}", data=data | {"step": "acknowledge"})
        await tab.http.post(f"/incidents/{incident}/record", data=data | {"step": "take"})
        is_allowed = group == "on-call" or group.startswith(project)
        shown = await server.get(f"/api/incidents/{incident}")
        expected = ("acknowledged", "jo@example.com") if is_allowed else ("open", None)
        assert (shown["state"], shown["owner"]) == expected


async def test_no_page_shows_another_project_whatever_the_browser_asks_for(
    server, glewlwyd, open_tab, incidents
):
    await server.post("/api/silences", {"trigger": "bank", "duration": "1h", "reason": "bank"})
    key = await server.post("/api/projects/bank/keys", {"name": "bank"})
    tab = await sign_in(open_tab(server), glewlwyd, "kim", "shop-leads")
    [firing] = await server.get("/api/activity/dispatches?trigger=bank")
    pages = ("", "/postmortem", "/export", "/export?download=1")
    theirs = [f"/incidents/{incidents['bank']}{page}" for page in pages]
    theirs += [f"/firings/{firing['dispatch_id']}"]
    theirs += [f"/{page}?project={key['project']}" for page in ("handover", "figures")]
    theirs += [f"/projects/{key['project']}/activity", f"/settings/keys/{key['id']}/revoke"]
    for path in [*addresses("GET"), *theirs]:
        await tab.http.get(f"/login/switch?project={key['project']}", follow_redirects=False)
        reply = await tab.http.get(path)
        assert "bank" not in reply.text and reply.status_code < 500, path
        assert path not in theirs or reply.status_code in (403, 404)


async def test_a_projects_admin_makes_keys_for_it_alone(server, glewlwyd, open_tab):
    await server.post("/api/projects", {"name": "shop"})
    tab = await sign_in(open_tab(server), glewlwyd, "lu", "shop-leads")
    await tab.follow("Keys")
    await tab.press("Create key", {"name": "agent", "scopes": "admin"}, 400)
    await tab.press("Create key", {"name": "agent", "scopes": "read"})
    [key] = (await server.get("/api/keys"))["keys"]
    assert (key["project_name"], key["scopes"]) == ("shop", ["read"])
    await tab.follow("Revoke agent")
    await tab.press("Revoke key")
    assert (await server.get("/api/keys"))["keys"][0]["revoked_at"]


async def test_a_link_opens_with_the_best_role_for_it(server, glewlwyd, open_tab, incidents):
    tab = await sign_in(open_tab(server), glewlwyd, "mo", "staff", "shop-on-call")
    assert tab.has("summary", "Viewer in all projects")
    await tab.open(f"/incidents/{incidents['shop']}")
    await tab.follow("Silence")
    assert tab.has("summary", "Responder in shop")
    await tab.open(f"/incidents/{incidents['bank']}")
    assert tab.has("summary", "Viewer in all projects") and not tab.has("button", "Acknowledge")
    assert "Subscribers" in await tab.open("/projects/bank") and not tab.has("button", "Subscribe")


@pytest.mark.parametrize(
    ("groups", "roles"),
    [
        ("staff sre shop-leads", {None: "admin"}),
        ("on-call shop-on-call bank-staff", {None: "responder"}),
        ("shop-staff shop-leads staff", {None: "viewer", "s": "admin"}),
        ("bank-staff shop-on-call", {"s": "responder", "b": "viewer"}),
        ("guests", {}),
    ],
)
def test_the_highest_role_counts(groups, roles):
    assert roles_of(groups.split(), GRANTS, {"shop": "s", "bank": "b"}) == roles
