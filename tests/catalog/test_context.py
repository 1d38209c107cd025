"""Which sources a trigger's briefing reads, and what an upgrade says of that."""

import shutil

import pytest

from tests.formats.write_fixture import CURRENT
from tests.support.server import TOKEN, Wakeline

TEXTS = ("deploy 1.1.0", "pool is full", "restart it by hand", "shop's order", "shop's fact")


@pytest.mark.parametrize(
    ("trigger", "seen"),
    [
        ({}, TEXTS[:3]),
        ({"emit": {"context_sources": []}}, TEXTS[:3]),
        ({"emit": {"context_sources": "deploys"}}, TEXTS[:1]),
        ({"emit": {"context_sources": "none"}}, ()),
        ({"project": "shop"}, TEXTS[3:]),
    ],
)
async def test_a_briefing_reads_its_project_and_no_other(server, trigger, seen):
    await server.post("/api/projects", {"name": "shop"})
    await server.webhook()
    await server.webhook("deploys", text_template="{note}")
    await server.trigger(**trigger)
    config = {"key_field": "service", "text_template": "{note}"}
    for name, project in (("logs", "Default"), ("orders", "shop")):
        source = {"name": name, "connector": "webhook", "config": config, "project": project}
        await server.post("/api/sources", source)
    for source, note in (("deploys", TEXTS[0]), ("logs", TEXTS[1]), ("orders", TEXTS[3])):
        await server.send({"service": "web", "note": note}, source)
    await server.post("/remember", {"key": "web", "content": TEXTS[2]})
    await server.post("/remember", {"key": "web", "content": TEXTS[4], "project": "shop"})
    agent = await server.subscriber()
    await server.spike("web")
    [request] = await agent.received(1)
    assert tuple(text for text in TEXTS if text in request.body.decode()) == seen


async def test_the_first_start_after_an_upgrade_names_the_widened_triggers(tmp_path, clock, caplog):
    shutil.unpack_archive(CURRENT.with_name("control-0001-events-1.zip"), tmp_path)
    server = await Wakeline(tmp_path / "data", clock, root_token=TOKEN).start()

    async def notices():
        return (await server.get("/api/usage"))["upgrade_notices"]

    try:
        await server.trigger("later")
        await server.restart()
        [notice] = await notices()
        assert ": spike;" in notice and "context_sources: none" in notice
        assert caplog.messages.count(notice) == 1

        spike = await server.get("/api/triggers/spike")
        fixed = spike | {"emit": {"context_sources": "none"}}
        await server.call("PUT", "/api/triggers/spike", fixed)
        assert await notices() == []
        await server.call("PUT", "/api/triggers/spike", spike)
        assert await notices() == [notice]
        clock.advance("7d")
        assert await notices() == []
    finally:
        await server.close()
        await server.stop()


async def test_a_new_data_directory_has_no_upgrade_to_tell_of(server, caplog):
    await server.webhook()
    await server.webhook("deploys")
    await server.trigger()
    await server.restart()
    assert (await server.get("/api/usage"))["upgrade_notices"] == []
    assert "upgrade" not in caplog.text
