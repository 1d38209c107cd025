"""A pushed body on its way to the writer."""

import asyncio
import gzip
import io
import zlib
from collections.abc import Mapping
from itertools import islice
from typing import Any

from wakeline.catalog.entries import Source
from wakeline.connectors.base import Push, PushConnector
from wakeline.ingest.mapping import Mapper
from wakeline.ingest.room import Claim, Room
from wakeline.model.clock import Clock
from wakeline.model.documents import MAX_ITEMS, refuse_over
from wakeline.model.durations import MINUTE, Micros, format_duration
from wakeline.model.errors import Invalid, TooLarge, Unauthorized
from wakeline.model.events import Event
from wakeline.model.problems import Problems
from wakeline.model.settings import MIB
from wakeline.model.threads import Threads
from wakeline.model.times import iso

MAX_BODY_BYTES = 25 * MIB  # GitHub's largest; also the limit after decompression
TOO_LARGE = f"the body is over the limit of {MAX_BODY_BYTES // MIB} MiB; send it in several parts"

# Up to this size, a hand-over to a thread costs more than the work.
_READ_ON_THE_LOOP = 256 * 1024
_BULK_ON_THE_LOOP = 16 * 1024  # telemetry packs many more events into its bytes
_GZIP_MAGIC = b"\x1f\x8b"
_SIGNATURE_LASTS = 5 * MINUTE


class Intake:
    def __init__(self, clock: Clock, queue_bytes: int) -> None:
        self.room = Room(queue_bytes)
        self._clock = clock
        self._mappers: dict[str, Mapper] = {}
        self._thread = Threads("intake", 1)  # more would only fight over the interpreter

    def close(self) -> None:
        self._thread.close()

    async def events(
        self,
        source: Source,
        connector: PushConnector[Any],
        wire_body: bytes,
        headers: Mapping[str, str],
        claim: Claim,
        problems: Problems,
    ) -> list[Event]:
        body = wire_body
        # First of all, so that a stranger's request costs little and leaves no words in health.
        if connector.is_signed:
            _check_signature(connector, Push(body, body, headers), self._clock.now())
        if _is_compressed(wire_body, headers):
            body = await asyncio.to_thread(_inflate, wire_body)
            claim.grow(len(body))
        push = Push(body, wire_body, headers)
        mapper = self._mapper(source)
        await claim.turn()

        def read() -> list[Event]:
            records = islice(connector.records(push, problems), MAX_ITEMS + 1)
            events = mapper.events(records, problems, self._clock.now())
            refuse_over(len(events))
            return events

        is_small = len(body) <= (_BULK_ON_THE_LOOP if claim.is_bulk else _READ_ON_THE_LOOP)
        return read() if is_small else await self._thread.run(read)

    def _mapper(self, source: Source) -> Mapper:
        mapper = self._mappers.get(source.name)
        if mapper is None or mapper.version != source.mapping:
            mapper = self._mappers[source.name] = Mapper(source.view, source.mapping)
        return mapper


def _check_signature(connector: PushConnector[Any], push: Push, now: Micros) -> None:
    if not connector.has_valid_signature(push):
        raise Unauthorized("the signature is missing or wrong; check the signing secret")
    signed_at = connector.signed_at(push)
    if signed_at is not None and abs(now - signed_at) > _SIGNATURE_LASTS:
        raise Unauthorized(
            f"it was signed at {iso(signed_at)}, over {format_duration(_SIGNATURE_LASTS)} from "
            f"this server's {iso(now)}; it is a replay, or one of the two clocks is wrong"
        )


def _is_compressed(body: bytes, headers: Mapping[str, str]) -> bool:
    encoding = headers.get("content-encoding", "").strip().lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        raise Invalid(f"{encoding[:40]!r} is not supported; use gzip", field="Content-Encoding")
    return "gzip" in encoding or body.startswith(_GZIP_MAGIC)


def _inflate(body: bytes) -> bytes:
    try:
        inflated = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise Invalid("the body is not valid gzip, or is cut short") from None
    if len(inflated) > MAX_BODY_BYTES:
        raise TooLarge(f"after decompression {TOO_LARGE}")
    return inflated
