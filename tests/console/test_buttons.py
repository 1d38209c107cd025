"""A button asks before it destroys, acts once, and says on its own page why it could not."""

from tests.support.mock_http import Reply
from tests.support.model import add_agent, use_model
from tests.support.server import TOKEN, eventually

SKILL = "/projects/Default/skills/restart"


def secrets(tab):
    return [node.text for node in tab.page.all("pre")]


async def test_a_key_is_made_once_whatever_is_reloaded_or_sent_again(server, tab):
    await tab.open("/settings/keys")
    await tab.press("Create key", {"name": "ci", "scopes": "read"})
    [secret], made = secrets(tab), tab.reply
    assert secret not in str(made.history[0].headers)
    assert secret not in await tab.reload()
    tab.reply = made
    assert "has just been made" in await tab.send_again(400)
    assert len((await server.get("/api/keys"))["keys"]) == 1


async def test_a_refresh_of_another_page_does_not_use_up_a_new_secret(server, tab):
    await tab.open("/settings/keys")
    form = {"name": "ci", "scopes": "read"}
    await tab.http.post("/settings/keys", data=form, follow_redirects=False)
    await tab.http.get("/", headers={"x-refresh": "1"})
    assert "Copy it now" in await tab.open("/settings/keys") and secrets(tab)


async def test_a_key_is_rotated_once_and_a_second_rotation_says_what_it_ends(secured, open_tab):
    old = (await secured.post("/api/keys", {"name": "ci", "scopes": ["read"]}))["secret"]
    tab = open_tab(secured)
    await tab.sign_in(TOKEN)
    await tab.open("/settings/keys")
    assert "at once" not in await tab.follow("Rotate ci")
    await tab.press("Rotate key")
    rotated = tab.reply
    await tab.reload()
    tab.reply = rotated
    assert "was to work until Mar 5 10:00:00. It stops working at once" in await tab.send_again()
    assert "Nothing was done" in tab.text
    reply = await secured.http.get("/api/sources", headers={"Authorization": f"Bearer {old}"})
    assert reply.is_success


async def test_rotating_an_ingest_url_says_which_addresses_go_on_and_which_end(server, tab):
    first = (await server.webhook())["ingest_key"]
    assert "/ingest/hook goes on working" in await tab.open("/sources/hook/rotate")
    await tab.press("Rotate URL")
    assert "It stops working at once" in await tab.send_again()
    await server.spike("a", first)
    await tab.press("Rotate URL")
    assert (await server.http.post(f"/ingest/{first}", json={})).status_code == 404


async def test_a_signing_secret_is_shown_once_and_a_reload_posts_nothing(server, tab):
    await tab.open("/projects/Default")
    await tab.press("Subscribe", {"url": server.mock().url})
    assert secrets(tab)[0].startswith("whsec_") and tab.reply.request.method == "GET"
    assert "whsec_" not in await tab.reload()


async def test_nothing_is_removed_by_one_click(server, tab):
    await server.post("/subscribe", {"url": server.mock().url})
    await use_model(server)
    await tab.open("/settings/slack")
    await tab.press("Save", {"token": "xoxb-made-up-token"})
    await server.post("/api/silences", {"match": {"a": "b"}, "duration": "1h", "reason": "move"})
    await server.apply("""
        sources: [{name: hook, connector: webhook}]
        skills: [{name: restart, description: When stuck, body: Restart it.}]
        services: [{name: cart, owner: Ann}]""")
    for page, button, answer, listed in [
        ("/projects/Default", "Remove", "Remove subscriber", "/api/subscriptions"),
        ("/settings/model", "Remove mock", "Remove provider", "/api/settings/model"),
        (
            "/settings/slack",
            "Remove the bot token",
            "Remove token",
            "/api/settings/slack-bot-token",
        ),
        (SKILL, "Remove from the project", "Remove skill", "/api/projects/Default/skills"),
        ("/projects/Default", "Remove hook from the project", "Remove source", "/api/projects"),
        (
            "/declare-service?name=cart",
            "Remove the declaration",
            "Remove declaration",
            "/api/services",
        ),
        ("/silences", "End the silence: move", "End silence", "/api/silences"),
    ]:
        before = await server.get(listed)
        await tab.open(page)
        await tab.press(button)
        await tab.reload()
        assert await server.get(listed) == before and tab.link("Cancel")
        await tab.press(answer)
        assert await server.get(listed) != before and tab.reply.request.method == "GET"


async def test_a_button_that_is_refused_leads_back_to_its_page_with_the_reason(server, tab):
    await server.source("hook", "webhook")
    await server.trigger(condition={"aggregate": "count", "predicate": "> 0", "window": "1m"})
    subscriber = await server.subscriber(Reply(404))
    await server.spike("a")
    [firing] = await server.firings()
    await eventually(lambda: subscriber.requests)
    await server.post(
        "/unsubscribe", {"subscription_id": subscriber.subscription["subscription_id"]}
    )
    await add_agent(server, trigger=None, enabled=False)
    assert "handoffs only" in await tab.open("/agents/sre") and not tab.has("button", "Enable")
    await use_model(server, model=None)
    for page, button, reason in [
        (f"/firings/{firing['dispatch_id']}", "Redeliver", "subscri"),
        (f"/projects/{firing['project']}", "Remove hook from the project", "spike"),
        ("/settings/model", "Test mock", "model"),
    ]:
        await tab.open(page)
        await tab.press(button)
        said = next(tab.page.all(role="alert")).text
        assert (tab.url.path, tab.reply.request.method) == (page, "GET")
        assert said.startswith("Nothing was done: ") and reason in said and "`" not in said


async def test_a_read_key_removes_its_own_subscription_and_no_other(secured, open_tab):
    await secured.webhook()
    await secured.trigger()
    others, own = await secured.subscriber(), secured.mock()
    await secured.restart(allow_private_subscribers=True)
    key = await secured.post("/api/keys", {"name": "me", "scopes": ["read"]})
    tab = open_tab(secured)
    await tab.sign_in(key["secret"])
    await tab.open("/triggers/spike")
    assert not tab.has("button", "Remove")
    await tab.press("Subscribe", {"url": own.url})
    await tab.press("Remove")
    assert "Removed the subscriber" in await tab.press("Remove subscriber")
    [left] = await secured.get("/api/subscriptions")
    assert left["url"] == others.url
