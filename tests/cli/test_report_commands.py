async def test_a_postmortem_a_hand_over_and_the_figures_are_printed(wakeline, server):
    assert "First suspect right  -" in (await wakeline("figures")).out
    await server.webhook()
    await server.trigger()
    await server.spike("web\x1b[2J\x07")
    await server.after("90s")
    [incident] = (await wakeline("handover", "--json")).json["open"]
    await wakeline("incidents", "acknowledge", incident["incident_id"], "--by", "ada")
    draft = (await wakeline("incidents", "postmortem", incident["incident_id"])).out
    handover = (await wakeline("handover", "--last", "8h", "--project", "Default")).out
    assert draft.startswith("# Postmortem: web") and "ada acknowledged it" in handover
    assert (draft + handover).replace("\n", "").isprintable()
    assert "Time to acknowledge  1m 30s" in (await wakeline("figures")).out
    assert "last: must be longer" in (await wakeline("handover", "--last", "0h", code=1)).err
