import pytest

from tests.support.server import TOKEN
from wakeline.console.app import ROUTES
from wakeline.operations.sessions import link_code

COUNT = {"aggregate": "count", "predicate": "> 0", "window": "1m"}


async def key_for(server, *scopes, **more):
    return await server.post("/api/keys", {"name": "pager", "scopes": scopes, **more})


def addresses(method):
    names = {"name": "hook", "project": "Default", "connector": "webhook"}
    return [
        route.path_format.format_map(dict.fromkeys(route.param_convertors, "x") | names)
        for route in ROUTES
        if method in route.methods and not route.path.startswith(("/login", "/logout"))
    ]


async def test_a_stranger_is_sent_to_sign_in_from_every_address(secured, open_tab):
    http = open_tab(secured).http
    for method in ("GET", "POST"):
        for path in addresses(method):
            assert (await http.request(method, path)).url.path == "/login", path


async def test_signing_in_leads_back_and_the_cookie_holds_no_key(secured, open_tab):
    tab = open_tab(secured)
    await tab.open("/explore?q=a+b")
    await tab.press("Sign in", {"key": "wrong"}, 401)
    assert "unknown or revoked" in tab.text
    await tab.press("Sign in", {"key": f" {TOKEN}\n"})
    assert tab.url.raw_path == b"/explore?q=a+b"
    cookie = tab.reply.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and TOKEN not in cookie
    assert (await tab.http.get("/api/sources")).status_code == 401


async def test_the_cookie_is_secure_behind_a_proxy_with_tls(secured, open_tab):
    reply = await open_tab(secured).http.post(
        "/login",
        data={"key": TOKEN},
        headers={"x-forwarded-proto": "https"},
        follow_redirects=False,
    )
    assert "Secure" in reply.headers["set-cookie"]


async def test_signing_in_never_leads_to_another_site(secured, open_tab):
    http = open_tab(secured).http
    for target in ("//example.com", "/\\example.com", "https://example.com", "/\t/example.com"):
        data = {"key": TOKEN, "next": target}
        reply = await http.post("/login", data=data, follow_redirects=False)
        assert reply.headers["location"] == "/"


@pytest.mark.parametrize(("token", "lands"), [(TOKEN, b"/"), ("wrong", b"/login")])
async def test_a_link_with_a_token_leaves_that_address_at_once(secured, open_tab, token, lands):
    tab = open_tab(secured)
    await tab.open(f"/?token={token}")
    assert tab.url.raw_path == lands


async def test_a_one_time_link_works_once_and_only_soon(secured, open_tab):
    used, late = [await link_code(secured.deps, TOKEN) for _ in range(2)]
    assert "Overview" in await open_tab(secured).open(f"/login?code={used}")
    assert "used already" in await open_tab(secured).open(f"/login?code={used}")
    secured.clock.advance("10m")
    assert "has expired" in await open_tab(secured).open(f"/login?code={late}")


async def test_a_session_outlives_a_restart_and_is_stored_unreadable(secured, open_tab):
    tab = open_tab(secured)
    await tab.sign_in(TOKEN)
    await secured.restart(port=tab.url.port)
    assert "Overview" in await tab.open("/")
    stored = b"".join(p.read_bytes() for p in secured.deps.data_dir.path.iterdir() if p.is_file())
    [ticket] = tab.http.cookies.values()
    assert TOKEN.encode() not in stored and ticket.encode() not in stored


@pytest.mark.parametrize("ending", ["sign out", "revoke", "wait"])
async def test_a_session_ends_even_if_its_cookie_was_copied(secured, open_tab, ending):
    key, tab, copy = await key_for(secured, "read"), open_tab(secured), open_tab(secured)
    await tab.sign_in(key["secret"])
    copy.http.cookies.update(tab.http.cookies)
    assert "Overview" in await copy.open("/")
    if ending == "sign out":
        await tab.press("Sign out")
    elif ending == "revoke":
        await secured.call("DELETE", f"/api/keys/{key['id']}")
    else:
        secured.clock.advance("14d")
    await copy.open("/")
    assert copy.url.path == "/login"


async def test_no_form_is_taken_without_its_token_or_from_another_site(secured, open_tab):
    await secured.webhook()
    tab, other = open_tab(secured), open_tab(secured)
    for one in (tab, other):
        await one.sign_in(TOKEN)
    for path in [*addresses("POST"), "/logout"]:
        reply = await tab.http.post(path, data={"csrf": other.value("csrf"), "paused": "true"})
        assert reply.status_code == 403, path
    data = {"csrf": tab.value("csrf"), "paused": "true"}
    foreign = {"sec-fetch-site": "same-site"}
    assert (
        await tab.http.post("/sources/hook/pause", data=data, headers=foreign)
    ).status_code == 403
    assert (await secured.health())["status"] == "push"


async def test_without_auth_a_form_from_another_origin_is_refused(server, tab):
    await server.webhook()
    reply = await tab.http.post("/sources/hook/delete", headers={"origin": "http://example.com"})
    assert reply.status_code == 403
    assert await server.health()


async def test_a_read_key_can_look_and_change_nothing(secured, open_tab):
    await secured.webhook()
    await secured.trigger("hook")
    tab = open_tab(secured)
    await tab.sign_in((await key_for(secured, "read"))["secret"])
    await tab.open("/sources/hook")
    assert not tab.has("button", "Pause") and not tab.has("a", "Delete")
    before = (await secured.http.get("/api/catalog/export")).text
    data = {"csrf": tab.value("csrf"), "paused": "true", "name": "x", "scopes": "admin"}
    data |= {"question": "why", "description": "x", "body": "x"}
    # A read key may subscribe and backtest, and the skill `hook` is not there to change.
    allowed = [f"/triggers/hook{tail}" for tail in ("", "/unsubscribe", "/backtest")]
    allowed += [f"/projects/Default{tail}" for tail in ("", "/unsubscribe", "/skills/hook")]
    allowed.append("/projects/Default/backtest")
    for path in set(addresses("POST")) - set(allowed):
        assert (await tab.http.post(path, data=data)).status_code == 403, path
    for path in ("/settings/keys", "/settings/export", "/settings/model"):
        assert "needs the admin scope" in await tab.open(path, 403)
    assert (await secured.http.get("/api/catalog/export")).text == before


async def test_an_ingest_key_cannot_sign_in(secured, open_tab):
    key = await key_for(secured, "ingest")
    assert "needs the read scope" in await open_tab(secured).sign_in(key["secret"], 401)


async def test_a_project_key_sees_only_its_project(secured, open_tab):
    await secured.post("/api/projects", {"name": "shop"})
    await secured.post("/api/sources", {"name": "own", "connector": "webhook", "project": "shop"})
    await secured.webhook()
    await secured.trigger()
    await secured.spike("elsewhere")
    await secured.send({"note": "ours"}, "own")
    [firing] = await secured.firings()
    tab = open_tab(secured)
    await tab.sign_in((await key_for(secured, "read", project="shop"))["secret"])
    assert tab.url.path.endswith("/activity") and not tab.has("a", "Sources")
    assert "ours" in await tab.open("/explore") and "elsewhere" not in tab.html
    assert "elsewhere" not in await tab.open("/firings")
    await tab.open(f"/firings/{firing['dispatch_id']}", 404)
    await tab.open("/events/e1", 404)
    await tab.open(f"/incidents/{firing['incident_id']}", 404)
    await secured.trigger("ours", ["own"], COUNT, project="shop")
    await secured.send({"note": "again"}, "own")
    await secured.judged()
    assert "elsewhere" not in await tab.open("/incidents")
    assert "Opened" in await tab.follow("ours (count > 0 over 1m)") and not tab.has("a", "Why?")
    for path in ("/sources/hook", "/triggers/spike", "/projects/Default/activity"):
        await tab.open(path, 403)
