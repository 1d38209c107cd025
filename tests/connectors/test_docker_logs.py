"""The docker_logs connector, against a server of the test's own that follows the Engine API."""

import asyncio
import tempfile

import pytest

from tests.support.docker import DAEMON, PIECE, STDERR, Daemon


@pytest.fixture
async def docker(server):
    with tempfile.TemporaryDirectory() as home:  # pytest's own paths are too long for a socket
        daemon = Daemon(server, f"unix://{home}/docker.sock")
        async with await asyncio.start_unix_server(daemon.serve, f"{home}/docker.sock"):
            yield daemon


@pytest.mark.parametrize("tty", [False, True])
async def test_lines_are_whole_with_or_without_a_terminal(server, docker, tty):
    long = "é" + "x" * (PIECE - 3) + "é" * PIECE
    docker.run("cart", tty=tty)
    docker.write("cart", "too old for a new source\n", ago=31)
    for text in ("ERROR tenant=acme\r\n", "\n", long + "\n", "twice\n", "twice\n"):
        docker.write("cart", text, STDERR)
    labels = [{"name": "tenant", "field": "tenant"}]
    await docker.follow("cart", label_pattern=r"tenant=(?P<tenant>\w+)", labels=labels)
    await server.next_poll("logs")
    rows = (await server.read({"key_value": "cart"}, include_payload=True))["rows"]
    assert [row["raw"]["raw_line"] for row in rows] == ["ERROR tenant=acme", long, "twice", "twice"]
    assert rows[0]["labels"] == {"service": "cart", "level": "error", "tenant": "acme"}
    assert rows[0]["raw"]["stream"] == ("stdout" if tty else "stderr")


async def test_it_resumes_after_a_restart_of_its_own_and_after_a_container_is_replaced(
    server, docker
):
    docker.run("cart")
    docker.write("cart", "one\n")
    await docker.follow("cart")
    await server.stop()
    docker.write("cart", "two, at the same time\n")
    server.clock.advance("2h")
    docker.write("cart", "three\n")
    await server.start()
    await server.polled("logs", 2)
    docker.write("cart", "four, stamped before three\n", STDERR, ago=0.01)
    await server.next_poll("logs")
    docker.run("cart")
    docker.write("cart", "five\n")
    for _ in range(2):
        await server.next_poll("logs")
    texts = await server.texts("logs")
    assert [text.partition(",")[0] for text in texts] == ["one", "two", "three", "four", "five"]


async def test_a_long_line_waits_for_its_end_unless_the_container_has_stopped(server, docker):
    docker.run("cart")
    docker.write("cart", "x" * PIECE)
    assert (await docker.follow("cart"))["events_total"] == 0
    docker.containers["cart"]["State"] = "exited"
    await server.next_poll("logs")
    health = await server.next_poll("logs")
    assert (health["events_total"], health["notes"]) == (1, {"containers": {"cart": "exited"}})


@pytest.mark.parametrize("tty", [False, True])
async def test_a_backlog_is_read_in_pages(server, docker, monkeypatch, tty):
    monkeypatch.setattr("wakeline.connectors.docker_logs.engine.PAGE_BYTES", 1000)
    monkeypatch.setattr("wakeline.connectors.docker_logs.engine._TAIL", 10)
    docker.run("cart", tty=tty)
    lines = [f"line {number}" for number in range(150)]
    for number, line in enumerate(lines):
        docker.write("cart", f"{line}\n", ago=25 - (number // 3) ** 2 / 100)
    await docker.follow("cart")
    assert (await server.next_poll("logs"))["problems"] == {}
    assert await server.texts("logs") == lines


async def test_more_than_a_page_at_one_instant_is_reported_and_passed(server, docker, monkeypatch):
    monkeypatch.setattr("wakeline.connectors.docker_logs.engine.PAGE_BYTES", 3 * PIECE)
    docker.run("cart")
    docker.write("cart", "x" * 5 * PIECE + "\n", ago=2)
    docker.write("cart", "after it\n")
    health = await docker.follow("cart")
    assert await server.texts("logs") == ["x" * 299 + "…", "after it"]
    assert "unread_lines" in health["problems"]


async def test_a_compose_service_is_all_its_replicas_of_one_project(server, docker):
    for name, file in (
        ("a-1", "/srv/a/c.yaml"),
        ("a-2", "/srv/a/c.yaml"),
        ("b-1", "/srv/b/c.yaml"),
    ):
        docker.run(name, "cart", file)
        docker.write(name, f"from {name}\n")
    await docker.follow("cart", compose_file="./a/c.yaml")
    events = await server.events("logs")
    assert [(one["key"], one["text"]) for one in events] == [
        ("cart", "from a-1"),
        ("cart", "from a-2"),
    ]


async def test_failures_show_in_health_and_lose_nothing(server, docker):
    docker.run("cart")
    assert "did you mean 'cart'" in (await docker.follow("carts"))["last_error"]
    docker.run("carts")
    docker.write("carts", "one\n")
    docker.break_off = True
    assert "broke off" in (await server.next_poll("logs"))["last_error"]
    docker.break_off = False
    docker.write("carts", "Error grabbing logs: bad JSON\n", DAEMON)
    assert "bad JSON" in (await server.next_poll("logs"))["last_error"]
    assert await server.texts("logs") == ["one"]

    await server.source("gone", "docker_logs", host=f"{docker.host}.gone", container="cart")
    assert "docker.sock.gone: no such file" in (await server.polled("gone", 1))["last_error"]


async def test_discover_lists_the_containers_of_docker_host(server, docker, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", docker.host)
    docker.run("shop-cart-1", "cart")
    found = await server.post("/api/sources/discover", {"connector": "docker_logs"})
    assert found["containers"] == [
        {"name": "shop-cart-1", "service": "cart", "image": "shop:7", "state": "running"}
    ]
    assert found["proposed_config"] == {"container": "cart"}
    spec = {"connector": "docker_logs", "config": {"host": "ssh://me@127.0.0.1"}}
    refused = await server.http.post("/api/sources/discover", json=spec)
    assert refused.json()["field"] == "config.host"
