"""A stand-in for Docker's daemon that follows the Engine API."""

import json
import struct
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

PIECE = 16 * 1024
STDOUT, STDERR, DAEMON = 1, 2, 3


class Daemon:
    def __init__(self, server, host):
        self.server, self.host = server, host
        self.containers, self.logs, self.terminals = {}, {}, set()
        self.break_off = False

    def run(self, name, service=None, compose_file="/srv/shop/compose.yaml", tty=False):
        labels = {
            "com.docker.compose.service": service,
            "com.docker.compose.project.config_files": compose_file,
        }
        id_ = f"{len(self.logs):x}".ljust(64, "f")
        self.containers[name] = {
            "Id": id_,
            "Names": [f"/web/{name}", f"/{name}"],
            "Image": "shop:7",
            "State": "running",
            "Labels": labels if service else None,
        }
        self.logs[id_] = []
        self.terminals |= {id_} if tty else set()

    def write(self, name, text, stream=STDOUT, ago=0):
        time, data = self.server.clock.now() * 1000 - round(ago * 10**9), text.encode()
        self.logs[self.containers[name]["Id"]] += [
            (time, stream, data[at : at + PIECE]) for at in range(0, len(data), PIECE)
        ]

    async def follow(self, container, **config):
        await self.server.source(
            "logs", "docker_logs", host=self.host, container=container, **config
        )
        return await self.server.polled("logs", 1)

    def answer(self, target):
        url = urlsplit(target)
        if url.path == "/containers/json":
            return json.dumps(list(self.containers.values())).encode()
        return self._log(url.path.split("/")[2], dict(parse_qsl(url.query)))

    async def serve(self, reader, writer):
        target = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
        body = self.answer(target)
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body))
        writer.write(body[:-3] if self.break_off and "logs" in target else body)
        writer.close()

    def _log(self, id_, asked):
        assert asked["stdout"] == asked["stderr"] == asked["timestamps"] == "1"
        entries = (
            self.logs[id_] if asked["tail"] == "all" else self.logs[id_][-int(asked["tail"]) :]
        )
        body = b""
        for time, stream, data in entries:
            if time >= int(asked["since"].replace(".", "")):
                moment = datetime.fromtimestamp(time // 10**9, UTC)
                stamp = f"{moment:%Y-%m-%dT%H:%M:%S}.{time % 10**9:09d}Z ".encode()
                data = data if stream == DAEMON else stamp + data
                body += (
                    data
                    if id_ in self.terminals
                    else struct.pack(">BxxxI", stream, len(data)) + data
                )
        return body
