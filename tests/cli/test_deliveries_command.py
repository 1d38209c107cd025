from tests.delivery.test_failed_deliveries import lose_two


async def test_failed_deliveries_are_listed_sent_and_dismissed(server, wakeline):
    agent, right = await lose_two(server), server.mock()
    listed = (await wakeline("deliveries")).out
    assert "2 failed; HTTP 404" in listed and "cart" in listed and "web" not in listed
    assert "Dismissed 1" in (await wakeline("deliveries", "dismiss", "--since", server.ago(1))).out
    await wakeline("deliveries", "redeliver", "--subscription", agent.id, "--to", right.url)
    [sent] = await right.received(1)
    assert sent.json["key"] == "cart"
    assert "No failed" in (await wakeline("deliveries", "--since", "2h")).err
