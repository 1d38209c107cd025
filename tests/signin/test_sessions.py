"""Signing in through the real provider, and how a person's access ends."""

import asyncio
from dataclasses import replace

import httpx2
import pytest

from tests.signin.team import (
    GRANTS,
    is_signed_in,
    leave_for_provider,
    open_incidents,
    sign_in,
)
from tests.support.glewlwyd import SECRET
from tests.support.server import TOKEN
from wakeline.console.pages import exports
from wakeline.operations import backtest


@pytest.fixture
def tab(server, open_tab):
    return open_tab(server)


async def test_history_and_audit_name_the_person_and_no_form_can_change_that(server, glewlwyd, tab):
    path = f"/incidents/{(await open_incidents(server, ['shop']))['shop']}"
    await sign_in(tab, glewlwyd, "bo", "on-call")
    await tab.open(path)
    await tab.press("Acknowledge")
    assert (await server.get(f"/api{path}"))["acknowledged_by"] == "bo@example.com"
    await tab.follow("Silence")
    silence = {"csrf": tab.value("csrf"), "trigger": "shop", "reason": "a drill", "author": "Al"}
    await tab.http.post("/add-silence", data=silence)
    assert [one["author"] for one in await server.get("/api/silences")] == ["bo@example.com"]
    audited = await server.get("/api/audit?limit=3")
    assert [one["action"] for one in audited] == ["created", "acknowledged", "admitted"]
    assert {(one["actor"][:7], one["actor_name"]) for one in audited} == {
        ("person:", "bo@example.com")
    }


async def test_a_key_that_is_named_after_a_person_does_not_pass_for_them(server):
    key = await server.post("/api/keys", {"name": "bo@example.com", "scopes": ["respond"]})
    silence = {"match": {"service": "web"}, "duration": "1h", "reason": "a drill"}
    headers = {"Authorization": f"Bearer {key['secret']}"}
    reply = await server.http.post("/api/silences", json=silence, headers=headers)
    [audited] = await server.get("/api/audit?limit=1")
    assert reply.json()["author"] == audited["actor_name"] == "key bo@example.com"


async def test_someone_in_no_listed_group_gets_nothing(glewlwyd, tab, caplog):
    await sign_in(tab, glewlwyd, "cy", "Staff", "shop-staff")  # there is no such project yet
    assert "in no group that has a role" in tab.text and not await is_signed_in(tab)
    assert "'groups' holds Staff, shop-staff" in caplog.text


async def test_an_answer_counts_once_and_only_in_the_browser_that_asked(
    server, glewlwyd, tab, open_tab
):
    glewlwyd.put_person("di", "sre")
    other, copy = open_tab(server), open_tab(server)
    answer = await glewlwyd.answer("di", await leave_for_provider(tab))
    assert "not begun in this browser" in await other.open(answer)
    own_state = httpx2.URL(await leave_for_provider(other)).params["state"]
    assert "not begun in this browser" in await other.open(answer)
    # With its own state, the other browser still lacks the code's verifier.
    assert "answered HTTP 4" in await other.open(
        httpx2.URL(answer).copy_set_param("state", own_state)
    )
    assert not await is_signed_in(other)

    answer = await glewlwyd.answer("di", await leave_for_provider(tab))
    copy.http.cookies.update(tab.http.cookies)
    assert "Overview" in await tab.open(answer)
    assert "Not signed in" in await copy.open(answer)


async def test_a_late_answer_or_an_expired_token_lets_nobody_in(server, glewlwyd, tab):
    glewlwyd.put_person("ed", "sre")
    answer = await glewlwyd.answer("ed", await leave_for_provider(tab))
    server.clock.advance("2h")
    assert "took too long" in await tab.open(answer)
    assert "expired" in (await sign_in(tab, glewlwyd, "ed", "sre")).text
    assert not await is_signed_in(tab)


async def test_signing_in_never_leads_to_another_site(glewlwyd, tab):
    glewlwyd.put_person("ed", "sre")
    for target in (
        "//other.invalid",
        "/\\other.invalid",
        "https://other.invalid",
        "/" + "x" * 3000,
    ):
        away = await tab.http.get("/login/oidc", params={"next": target}, follow_redirects=False)
        answer = await glewlwyd.answer("ed", away.headers["location"])
        assert (await tab.http.get(answer, follow_redirects=False)).headers["location"] == "/"


@pytest.mark.parametrize("ending", ["account", "sign out", "client", "roles"])
async def test_what_else_ends_a_session(server, glewlwyd, tab, ending):
    await sign_in(tab, glewlwyd, "flo", "sre")
    server.clock.advance("5m")
    assert await is_signed_in(tab)
    server.settings["port"] = tab.url.port
    cookies, oidc = httpx2.Cookies(tab.http.cookies), server.settings["oidc"]
    if ending == "sign out":
        await tab.press("Sign out")
    elif ending == "client":
        await server.restart(oidc=replace(oidc, client_id="another"))
    elif ending == "roles":
        await server.restart(oidc=replace(oidc, grants=GRANTS[:1]))
    else:
        glewlwyd.remove_person("flo")
        server.clock.advance("5m")
    tab.http.cookies = cookies
    assert not await is_signed_in(tab)


async def test_a_page_or_a_download_that_is_still_being_sent_ends_with_the_role(
    server, glewlwyd, tab, monkeypatch
):
    async def losing_the_group_between(first, second):
        yield first
        glewlwyd.put_person("gus", "alumni")
        server.clock.advance("5m")
        yield second

    updates = losing_the_group_between({"progress": 0.25}, {"progress": 0.75})
    pieces = losing_the_group_between(b"first", b"second")
    monkeypatch.setattr(backtest, "backtest_with_progress", lambda *_: asyncio.sleep(0, updates))
    monkeypatch.setattr(exports, "export_incident", lambda *_: asyncio.sleep(0, pieces))
    incidents = await open_incidents(server, ["shop"])
    await sign_in(tab, glewlwyd, "gus", "staff")
    shown = await tab.open("/triggers/shop/backtest")
    assert "25%" in shown and "75%" not in shown and "session has ended" in shown
    await sign_in(tab, glewlwyd, "gus", "staff")
    with pytest.raises(httpx2.RemoteProtocolError):
        await tab.http.get(f"/incidents/{incidents['shop']}/export?download=1")


async def test_nodes_share_a_session_and_use_each_refresh_token_once(
    start_server, new_cluster, glewlwyd, open_tab, clock
):
    settings = new_cluster() | {"root_token": TOKEN, "oidc": glewlwyd.settings(GRANTS)}
    nodes = [await start_server(**settings) for _ in range(2)]
    glewlwyd.register(nodes[0].url)
    glewlwyd.put_person("hal", "staff")
    tab = open_tab(nodes[0])
    tab.http.headers["host"] = tab.http.base_url.netloc.decode()  # as behind one load balancer
    answer = await glewlwyd.answer("hal", await leave_for_provider(tab))
    await tab.http.get(answer.replace(nodes[0].url, nodes[1].url))
    for role, group in (("Responder", "on-call"), ("Admin", "sre")):
        glewlwyd.put_person("hal", group)
        clock.advance("5m")
        pages = await asyncio.gather(*(tab.http.get(f"{one.url}/silences") for one in nodes * 3))
        assert all(f"{role} in all projects" in page.text for page in pages)


async def test_the_variables_turn_auth_on_and_no_secret_comes_out(process, glewlwyd, open_tab):
    await process.start(
        WAKELINE_OIDC_ISSUER=f"{glewlwyd.issuer}/",
        WAKELINE_OIDC_CLIENT_ID="wakeline",
        WAKELINE_OIDC_CLIENT_SECRET=SECRET,
        WAKELINE_OIDC_ROLES="sre: Admin",
        WAKELINE_LOG_LEVEL="debug",
    )
    assert (await process.http.get("/api/sources")).status_code == 401
    glewlwyd.register(process.url)
    tab = await sign_in(open_tab(process), glewlwyd, "ivy", "sre")
    exported = await tab.http.get("/settings/export")
    assert exported.is_success and "Admin in all projects" in tab.html
    stored = [path.read_bytes() for path in process.data_dir.iterdir() if path.is_file()]
    assert SECRET.encode() not in b"".join([*stored, process.log.read_bytes(), exported.content])
