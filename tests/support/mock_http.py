"""A scripted HTTP server on loopback, for the APIs and subscribers that cannot run in a test.

with MockServer({"items": []}, Reply(503), HANG) as api:
    ...  # api.url, api.requests, api.script(...)
"""

import asyncio
import contextlib
import json
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

HANG = object()  # never answer
HANG_UP = object()  # close the connection without an answer


@dataclass
class Reply:
    """`body` is bytes or text sent as it is, an iterator of bytes to stream, or a JSON value."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    method: str
    path: str  # with the query
    headers: Message  # names in any case; a missing one is None
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.path).query))


class MockServer:
    """Answers with each reply in turn, and then with the last one for ever.

    A reply is a `Reply`, its body alone, HANG, HANG_UP, or a function from the `Request` to one
    of these. With none, the answer is 200 and `{}`. `tls` is a server's SSLContext.
    """

    def __init__(self, *replies, tls=None):
        self.requests = []
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._tls = tls
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port = self._listener.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.script(*replies)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def script(self, *replies):
        """Replace the replies still to come."""
        with self._lock:
            self._replies = list(replies) or [{}]

    async def received(self, count, seconds=20):
        """The requests, once there are at least `count`."""
        deadline = time.monotonic() + seconds
        while len(self.requests) < count:
            assert time.monotonic() < deadline, f"{len(self.requests)} of {count} requests came"
            await asyncio.sleep(0.005)
        return list(self.requests)

    def close(self):
        """From now on, connections are refused."""
        if not self._stopped.is_set():
            self._stopped.set()
            with contextlib.suppress(OSError):
                socket.create_connection(("127.0.0.1", self.port)).close()  # ends `accept`
            self._acceptor.join()

    def _accept(self):
        with self._listener:
            while True:
                connection, address = self._listener.accept()
                if self._stopped.is_set():
                    connection.close()
                    return
                threading.Thread(
                    target=self._serve, args=(connection, address), daemon=True
                ).start()

    def _serve(self, connection, address):
        with contextlib.suppress(OSError):  # the client gave up
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            with connection:
                _Handler(connection, address, self)

    def _reply_to(self, request):
        with self._lock:
            reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
            self.requests.append(request)
        reply = reply(request) if callable(reply) else reply
        if reply is HANG:
            self._stopped.wait()
        if reply is HANG or reply is HANG_UP:
            return None
        return reply if isinstance(reply, Reply) else Reply(200, reply)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def _answer(self):
        sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
        reply = self.server._reply_to(Request(self.command, self.path, self.headers, sent))
        if reply is None:
            return
        body, headers = reply.body, {}
        if not isinstance(body, bytes | str | Iterator):
            body, headers = json.dumps(body), {"Content-Type": "application/json"}
        if not isinstance(body, Iterator):
            body = [body.encode() if isinstance(body, str) else body]
            headers["Content-Length"] = len(body[0])
        self.send_response_only(reply.status)
        for name, value in (headers | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        for chunk in body:
            self.wfile.write(chunk)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = _answer

    def log_message(self, *_):
        pass
