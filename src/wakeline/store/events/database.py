"""What the store's queries need of an engine. They are written once, in DuckDB's SQL."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from wakeline.model.errors import CannotStart

FORMAT_VERSION = 1
QUERY_SECONDS = 20.0


class Database(Protocol):
    has_wide_ranges: bool  # a window's RANGE may be longer than 2^31, which is 36 minutes

    def rows(
        self, sql: str, parameters: Sequence[Any] = (), seconds: float = QUERY_SECONDS
    ) -> list[tuple[Any, ...]]:
        """Run a query that ends within `seconds`, or raises QueryTooCostly."""

    def release_memory(self) -> None:
        """Give back to the system what past queries have left in this process."""

    def close(self) -> None: ...


def check_format(version: int, store: str) -> None:
    if version > FORMAT_VERSION:
        raise CannotStart(
            f"{store} has format {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade Wakeline"
        )


def literal(path: Path) -> str:
    """For the statements that take no parameter."""
    return "'" + str(path).replace("'", "''") + "'"
