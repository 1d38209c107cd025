import asyncio
import json
import os
from subprocess import PIPE

import pytest

from tests.support.process import WAKELINE
from wakeline.cli.events import selector_of
from wakeline.model.errors import Invalid

HOSTILE = "[bold red]x[/] :smile: \x1b]0;title\x07\x9b2J \u202e\nforged"


@pytest.mark.parametrize(
    ("arguments", "selector"),
    [
        (["checkout"], {"key_value": "checkout"}),
        (["service=checkout", "http.path=/a?b=c"], {"service": "checkout", "http.path": "/a?b=c"}),
        (["env=prod, app=ui"], {"env": "prod", "app": "ui"}),
        (["Acme, Inc."], {"key_value": "Acme, Inc."}),
        (["/search?q=1"], {"key_value": "/search?q=1"}),
    ],
)
def test_a_selector_is_a_key_or_labels(arguments, selector):
    assert selector_of(arguments) == selector


def test_two_values_for_one_label_are_refused():
    with pytest.raises(Invalid, match="cannot both match"):
        selector_of(["checkout", "search"])


async def test_read_and_brief_look_at_any_past_moment(wakeline, server):
    await server.webhook(text_template="{text}", event_time_field="at")
    await server.send(
        [
            {"service": "checkout", "text": text, "at": server.ago(age), "big": 2**70}
            for text, age in [("long ago", 7200), ("first", 60), ("second", 30)]
        ]
    )
    lines = (await wakeline("read", "service=checkout")).out.splitlines()
    assert lines == [
        "2026-03-04T09:59:00Z  e2  hook  first",
        "2026-03-04T09:59:30Z  e3  hook  second",
    ]
    assert "2 older events" in (await wakeline("read", "checkout", "-w", "3h", "-n", "1")).err
    assert (await wakeline("read", "checkout", "--payloads")).json["rows"][0]["raw"]["big"] == 2**70

    then = (await wakeline("brief", "checkout", "--at", server.ago(7100))).out
    assert "long ago" in then and "second" not in then
    assert (await wakeline("brief", "checkout", "--at", "2h ago", "--json")).json["window"] == "15m"

    assert "not a time" in (await wakeline("brief", "checkout", "--at", "noonish", code=1)).err
    assert "did you mean 'hook'" in (await wakeline("read", "x", "-s", "hok", code=1)).err


async def test_event_text_cannot_steer_the_terminal(wakeline, server):
    await server.webhook(text_template="{service}")
    await server.trigger()
    await server.spike(HOSTILE)
    await server.judged()
    for command in (["read", HOSTILE], ["tail", "--no-follow"], ["firings"]):
        out = (await wakeline(*command)).out
        assert "[bold red]x[/] :smile:" in out and "\nforged" not in out
        assert out.replace("\n", "").isprintable()
    said = await wakeline("tail", "--no-follow", "--json")
    assert said.json["key"] == HOSTILE and said.out.rstrip("\n").isprintable()


async def test_tail_follows_across_a_restart_and_ends_quietly_when_its_reader_does(server):
    await server.webhook()
    await server.spike("before")
    reading, writing = os.pipe()
    command = [*WAKELINE, "tail", "--json", "--url", server.url]
    tail = await asyncio.create_subprocess_exec(*command, stdout=writing, stderr=PIPE)
    os.close(writing)
    try:
        with os.fdopen(reading) as lines:
            assert json.loads(await asyncio.to_thread(lines.readline))["key"] == "before"
            await server.stop()
            assert (await tail.stderr.readline()).startswith(b"waiting: ")
            await server.start(port=int(server.url.rpartition(":")[2]))
            await server.spike("after")
            assert json.loads(await asyncio.to_thread(lines.readline))["key"] == "after"
        await server.spike("unread")
        assert (await tail.communicate())[1] == b""
    finally:
        if tail.returncode is None:
            tail.kill()
