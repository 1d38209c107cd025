"""The two calls of the Engine API that are needed. Both only read."""

import asyncio
import os
from collections.abc import AsyncGenerator
from pathlib import PurePath
from typing import Annotated
from urllib.parse import quote

import msgspec
from pydantic import AfterValidator

from wakeline.connectors.docker_logs.frames import Line, Log, read_log
from wakeline.model.errors import Invalid, RemoteError
from wakeline.model.problems import Problems
from wakeline.model.settings import MIB
from wakeline.net.client import Http, Reply
from wakeline.net.urls import parse_url

PAGE_BYTES = 4 * MIB

_USUAL_HOST = "unix:///var/run/docker.sock"
_COMPOSE_SERVICE = "com.docker.compose.service"
_COMPOSE_FILES = "com.docker.compose.project.config_files"
_SHORT_ID = 12
# Without `tail`, the daemon reads a container's whole log to find where `since` is.
_TAIL = 2000
# stdout and stderr are stamped apart, so a line can be written a moment after a newer one.
_OVERLAP = 10**9  # nanoseconds
_SECONDS = 60


def _checked_host(host: str) -> str:
    host = host.strip()
    if not host.startswith(("unix:///", "tcp://", "http://", "https://")):
        raise Invalid("must start with unix:///, tcp://, http:// or https://")
    if not host.startswith("unix:"):
        parse_url(host.replace("tcp://", "http://", 1))
    return host


Host = Annotated[str, AfterValidator(_checked_host)]


class Container(msgspec.Struct, rename="pascal"):
    id: str
    names: list[str] | None = None
    image: str = ""
    state: str = ""
    labels: dict[str, str] | None = None

    @property
    def name(self) -> str:
        """A link adds names such as /web/db; the container's own has one slash."""
        own = (name[1:] for name in self.names or () if name.count("/") == 1)
        return next(own, self.id[:_SHORT_ID])

    @property
    def service(self) -> str | None:
        return (self.labels or {}).get(_COMPOSE_SERVICE)

    def is_called(self, name: str) -> bool:
        return name.lstrip("/") == self.name or (
            len(name) >= _SHORT_ID and self.id.startswith(name)
        )

    def comes_from(self, compose_file: str) -> bool:
        """Compose records absolute paths, so a relative one is matched against their ends."""
        wanted = tuple(part for part in PurePath(compose_file).parts if part not in ("..", "~"))
        files = (self.labels or {}).get(_COMPOSE_FILES, "").split(",")
        return any(PurePath(file).parts[-len(wanted) :] == wanted for file in files)


class Engine:
    def __init__(self, host: str | None, http: Http) -> None:
        try:
            host = host or _checked_host(os.environ.get("DOCKER_HOST") or _USUAL_HOST)
        except Invalid as error:
            raise RemoteError(f"DOCKER_HOST {error}") from None
        self._http = http
        self._socket = host.removeprefix("unix://") if host.startswith("unix:") else None
        self._url = "http://docker" if self._socket else host.replace("tcp://", "http://", 1)

    async def containers(self) -> list[Container]:
        """Stopped ones too, whose last lines say why they stopped."""
        reply = await self._get("containers/json?all=1")
        try:
            return msgspec.json.decode(reply.body, type=list[Container])
        except msgspec.DecodeError:
            message = f"the reply is not that of Docker; check the host: {reply.excerpt()}"
            raise RemoteError(message) from None

    async def lines(
        self, container: Container, since: int, problems: Problems
    ) -> AsyncGenerator[tuple[list[Line], int]]:
        """Pages from a time in nanoseconds on, which overlap, each with the time to go on from."""
        log = await self._log(container, since, _TAIL)
        if log.is_cut or log.pieces >= _TAIL:
            log = await self._log(container, since, "all")
        while log.is_cut and not log.error:
            if (resume := _resume(log, since)) > since:
                # The overlap must not take up most of each page.
                since = resume - _OVERLAP if resume - 2 * _OVERLAP > since else resume
                yield log.lines, since
            else:
                problems.note("unread_lines", f"{container.name} wrote too much at one instant")
                since += 1
                yield log.lines + log.unfinished, since
            log = await self._log(container, since, "all")
        last_words = [] if container.state == "running" else log.unfinished
        yield log.lines + last_words, max(since, _resume(log, since) - _OVERLAP)
        if log.error:
            raise RemoteError(f"{container.name}: {log.error}")

    async def _log(self, container: Container, since: int, tail: int | str) -> Log:
        seconds, fraction = divmod(since, 10**9)
        path = f"containers/{quote(container.id)}/logs?stdout=1&stderr=1&timestamps=1"
        path += f"&since={seconds}.{fraction:09d}&tail={tail}"
        reply = await self._get(path, PAGE_BYTES)
        if reply.is_cut and len(reply.body) < PAGE_BYTES:
            message = f"the log of {container.name} broke off, or took over {_SECONDS}s"
            raise RemoteError(message, transient=True)
        return await asyncio.to_thread(read_log, reply.body, reply.is_cut)

    async def _get(self, path: str, cut_at: int | None = None) -> Reply:
        reply = await self._http.request(
            "GET",
            f"{self._url.rstrip('/')}/{path}",
            seconds=_SECONDS,
            max_bytes=cut_at or 8 * PAGE_BYTES,
            truncate=cut_at is not None,
            follow_redirects=False,
            unix_socket=self._socket,
        )
        if error := reply.error():
            raise error
        return reply


def _resume(log: Log, since: int) -> int:
    """The time of the first line that may not be whole yet."""
    unfinished = [line.time for line in log.unfinished]
    return min(unfinished, default=max((line.time for line in log.lines), default=since))
