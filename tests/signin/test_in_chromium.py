"""A person signs in on the real provider's own page."""

import pytest
from playwright.async_api import expect

from tests.console.test_browser import check, press, server  # noqa: F401
from tests.signin.team import GRANTS, open_incidents
from tests.support.glewlwyd import PASSWORD
from tests.support.server import TOKEN

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_from_a_link_to_acknowledging_until_the_group_is_lost(server, glewlwyd, browser):  # noqa: F811
    await server.restart(root_token=TOKEN, oidc=glewlwyd.settings(GRANTS))
    glewlwyd.register(server.url)
    incidents = await open_incidents(server)
    glewlwyd.put_person("ada", "shop-on-call", "bank-staff")
    page = await browser.new_page(locale="en-US")
    await page.goto(f"{server.url}/incidents/{incidents['shop']}")
    await page.get_by_role("link", name="Sign in with SSO").click()
    await page.locator("#username").fill("ada")
    await page.locator("#password").fill(PASSWORD)
    await page.locator("#loginbut").click()
    await page.get_by_role("button", name="Continue").first.click()

    await press(page, "Acknowledge")
    shown = await server.get(f"/api/incidents/{incidents['shop']}")
    assert shown["acknowledged_by"] == "ada@example.com"
    await page.get_by_text("Responder in shop").click()
    await check(page)
    await page.get_by_role("link", name="Viewer in bank").click()
    await page.get_by_role("link", name="web-bank").click()
    await expect(page.get_by_role("heading", level=1)).to_contain_text("web-bank")
    await expect(page.get_by_role("button", name="Acknowledge")).to_have_count(0)

    glewlwyd.put_person("ada", "alumni")
    server.clock.advance("5m")
    await page.reload()
    await expect(page.get_by_role("link", name="Sign in with SSO")).to_be_visible()
    await page.close()
