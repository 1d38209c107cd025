"""Two projects with an incident each, and the groups of those who work on them."""

from tests.support.server import SERVICE, VALUE
from wakeline.model.roles import Grant

GRANTS = (
    Grant("staff", "viewer"),
    Grant("on-call", "responder"),
    Grant("sre", "admin"),
    Grant("shop-staff", "viewer", "shop"),
    Grant("shop-on-call", "responder", "shop"),
    Grant("shop-leads", "admin", "shop"),
    Grant("bank-staff", "viewer", "bank"),
)


async def open_incidents(server, projects=("shop", "bank")):
    """Their ids, by project. Its source and trigger have its name, and its service ends in it."""
    for name in projects:
        await server.post("/api/projects", {"name": name})
        source = {"connector": "webhook", "config": {"labels": [SERVICE, VALUE]}}
        await server.post("/api/sources", source | {"name": name, "projects": [name]})
        await server.trigger(name, [name], project=name)
        await server.spike(f"web-{name}", name)
    return {one["trigger"]: one["incident_id"] for one in await server.firings()}


async def leave_for_provider(tab, path="/"):
    await tab.open(path)
    reply = await tab.http.get(tab.link("Sign in with SSO"), follow_redirects=False)
    return reply.headers["location"]


async def sign_in(tab, glewlwyd, name, *groups):
    glewlwyd.put_person(name, *groups)
    await tab.open(await glewlwyd.answer(name, await leave_for_provider(tab)))
    return tab


async def is_signed_in(tab):
    return (await tab.http.get("/incidents")).url.path == "/incidents"
