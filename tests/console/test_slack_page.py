from tests.support.server import eventually
from tests.support.slack import APP, BOT, running_slack


async def test_buttons_are_set_up_in_the_console(start_server, open_tab):
    async with running_slack() as slack:
        server = await start_server(slack_api_url=slack.settings["slack_api_url"])
        tab = open_tab(server)
        assert "No buttons" in await tab.open("/settings/slack")
        await tab.press("Save", {"token": BOT, "app_token": BOT, "responders": "@ada"}, 400)
        assert "xapp-" in tab.error("app_token") and "U0123456789" in tab.error("responders")
        await tab.press("Save", {"token": BOT, "app_token": f"{APP}-old", "responders": ""})
        await eventually(lambda: server.deps.slack_jobs.failures)
        assert "invalid_auth" in await tab.reload() and "Nobody may press" in tab.text
        await tab.press("Save", {"app_token": APP, "responders": "u0ada s0oncall"})
        await eventually(lambda: slack.sockets)
        assert "Buttons are on" in await tab.reload() and "U0ADA, S0ONCALL" in tab.html
        assert APP not in tab.html and "Nobody may press" not in tab.text
        await tab.press("Save", {"responders": ""})
        assert (await server.get("/api/settings/slack-responders"))["responders"] == []
        await tab.press("Remove the app-level token")
        assert "No buttons" in await tab.press("Remove token") and "Token is set" in tab.text
