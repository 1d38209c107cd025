import asyncio

from wakeline.app import bounded_http


async def connect(server, says=b""):
    reader, writer = await asyncio.open_connection("127.0.0.1", server.http.base_url.port)
    writer.write(says)
    return reader, writer


async def until_closed(connections):
    for reader, writer in connections:
        await asyncio.wait_for(asyncio.gather(reader.read(), return_exceptions=True), 30)
        assert reader.at_eof() or reader.exception()
        writer.close()


async def test_a_connection_that_stalls_at_any_point_is_closed(server, monkeypatch):
    monkeypatch.setattr(bounded_http, "HEADER_SECONDS", 0.1)
    monkeypatch.setattr(bounded_http, "IDLE_SECONDS", 0.2)
    whole = b"GET /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n"
    no_body = b"POST /read HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{"
    starts = (b"", whole[:20], whole + whole[:20], no_body)
    await until_closed([await connect(server, start) for start in starts])


async def test_silent_connections_make_way_for_a_sender(server, monkeypatch):
    monkeypatch.setattr(bounded_http, "most_connections", lambda: 5)
    monkeypatch.setattr(bounded_http, "HEADER_SECONDS", 600)
    silent = [await connect(server) for _ in range(20)]
    await server.webhook()
    assert await server.spike("cart") == {"ingested": 1}
    await until_closed(silent[:1])
    for _, writer in silent:
        writer.close()
