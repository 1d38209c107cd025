"""Briefing an export again, on a store of its own."""

import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from wakeline.briefing.compose import Briefer
from wakeline.briefing.request import Briefing
from wakeline.briefing.roller import Roller
from wakeline.model.errors import Invalid
from wakeline.replay.format import Conclusion, Heading, Wake
from wakeline.replay.reading import ExportFile
from wakeline.services.tracing import Tracer
from wakeline.store.events.store import EventStore
from wakeline.store.parquet import write_parquet

_SECONDS = 120  # nobody waits for this briefing, so a slow machine must not change it
_MEMORY = "1GB"


@dataclass(frozen=True)
class Replay:
    heading: Heading
    wake: Wake
    briefing: Briefing
    sent: Conclusion
    now: Conclusion

    @property
    def first_suspect(self) -> str | None:
        return self.now.suspects[0].entity if self.now.suspects else None

    @property
    def outcome(self) -> Literal["right", "wrong", "unknown"] | None:
        """Whether the first suspect is the confirmed cause. None if there is none."""
        if not (confirmed := self.wake.confirmed):
            return None
        if confirmed.entity:
            is_it = (self.first_suspect or "").casefold() == confirmed.entity.casefold()
            return "right" if is_it else "wrong"
        is_rejected = self.now.suspects[:1] in ([], self.sent.suspects[:1])
        return "wrong" if is_rejected else "unknown"


def replay(path: Path) -> Replay:
    file = ExportFile(path)
    with tempfile.TemporaryDirectory(prefix="wakeline-replay-") as name:
        part = Path(name, "events.parquet")
        write_parquet(file.events(), part, as_stored=True)
        try:
            request = file.wake.request.rebuilt()
            sent = msgspec.convert(file.wake.sent.briefing, Conclusion)
        except (ValueError, msgspec.ValidationError) as error:
            why = " ".join(str(error).split())[:200]
            raise Invalid(f"{path} is damaged (its last line: {why}); export it again") from None
        with closing(EventStore(Path(name, "events.duckdb"), _MEMORY)) as store:
            store.copies.load(part)
            tracer = Tracer(store)
            with closing(Roller(store, tracer)) as roller:  # a server reads a busy source so too
                list(roller.steps(request.evidence, request.upto, request.at))
            with closing(Briefer(store, _SECONDS, tracer)) as briefer:
                [briefing] = briefer.compose([request])
    now = msgspec.convert(briefing.data, Conclusion)
    return Replay(file.heading, file.wake, briefing, sent, now)
