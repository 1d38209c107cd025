"""Users' reads give way to the queries behind a wake. DuckDB has one memory limit for them all."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from wakeline.model.errors import QueryTooCostly

_INTERRUPT_EVERY = 0.02  # seconds; an interrupt that comes just before its query is lost
_GAVE_WAY = "the query gave way to a wake; try again, or ask for a shorter window"


class Precedence:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._reads: set[Callable[[], None]] = set()  # what interrupts each
        self._last_read_ended = 0.0
        self._urgent = 0

    def had_reads_since(self, moment: float) -> bool:
        return bool(self._reads) or self._last_read_ended > moment

    @contextmanager
    def read(self, interrupt: Callable[[], None], seconds: float) -> Iterator[None]:
        """Around a query that gives way."""
        with self._changed:
            if not self._changed.wait_for(lambda: not self._urgent, seconds):
                raise QueryTooCostly(_GAVE_WAY)
            self._reads.add(interrupt)
        try:
            yield
        except Exception:
            if self._urgent:
                raise QueryTooCostly(_GAVE_WAY) from None
            raise
        finally:
            with self._changed:
                self._reads.remove(interrupt)
                self._last_read_ended = time.monotonic()
                self._changed.notify_all()

    @contextmanager
    def beside_reads(self, seconds: float) -> Iterator[None]:
        """Around a query that may take so long. If reads slow it, they end half way."""
        if not self._reads:
            yield
            return
        timer = threading.Timer(seconds / 2, self.end_reads)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    @contextmanager
    def without_reads(self) -> Iterator[None]:
        """Ends the reads that are under way, and lets none begin."""
        with self._changed:
            self._urgent += 1
            while self._reads:
                for interrupt in self._reads:
                    interrupt()
                self._changed.wait(_INTERRUPT_EVERY)
        try:
            yield
        finally:
            with self._changed:
                self._urgent -= 1
                self._changed.notify_all()

    def end_reads(self) -> None:
        with self.without_reads():
            pass
