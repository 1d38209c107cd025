"""How each source is doing."""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from wakeline.model.durations import Micros
from wakeline.model.problems import Problem, Problems, Reason
from wakeline.store.control.sources import SourceRows


@dataclass
class SourceHealth:
    last_poll_at: Micros | None = None
    last_ok_at: Micros | None = None
    last_error: str | None = None
    consecutive_errors: int = 0
    next_try_at: Micros | None = None
    backing_off: bool = False  # at the other side's wish, which a restart respects
    polls: int = 0
    failed_polls: int = 0
    expired: int = 0  # events that retention has deleted
    problems: dict[Reason, Problem] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)

    def count(self, problems: Problems) -> None:
        if problems:
            total = Problems(self.problems)
            total.absorb(problems)
            self.problems = total

    def succeeded(self, now: Micros) -> None:
        self.last_ok_at, self.last_error = now, None
        self.consecutive_errors, self.backing_off = 0, False

    def failed(self, reason: str) -> None:
        self.last_error = reason
        self.consecutive_errors += 1


class HealthBoard:
    """Kept in memory and stored every few seconds, so that a request costs no write of its own."""

    def __init__(self, rows: SourceRows) -> None:
        self._rows = rows
        self._stored = rows.load_health()
        self._of = {name: msgspec.convert(row, SourceHealth) for name, row in self._stored.items()}

    def of(self, source: str) -> SourceHealth:
        if source not in self._of:
            self._of[source] = SourceHealth()
        return self._of[source]

    def keep_only(self, sources: Collection[str]) -> None:
        self._of = {name: health for name, health in self._of.items() if name in sources}

    async def flush(self) -> None:
        current = msgspec.to_builtins(self._of)
        changed = {name: row for name, row in current.items() if row != self._stored.get(name)}
        if changed:
            await asyncio.to_thread(self._rows.save_health, changed)
        self._stored = current
