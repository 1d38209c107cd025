"""The data directory: its files, its lock, and the room that is left in it."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from wakeline.model.errors import CannotStart
from wakeline.model.settings import Settings

_PAUSE_AT_PERCENT = 95


@dataclass(frozen=True)
class Usage:
    db_bytes: int
    wal_bytes: int
    reusable_bytes: int  # of `db_bytes`
    disk_total: int
    disk_free: int
    max_bytes: int
    pct_used: float  # of the size limit, or of what Wakeline holds plus what is free
    room: int  # bytes until ingest pauses

    @property
    def full(self) -> bool:
        return not self.room

    @property
    def data_bytes(self) -> int:
        return self.db_bytes - self.reusable_bytes


class DataDir:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.events = path / "events.duckdb"
        self.control = path / "control.sqlite"
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise CannotStart(f"cannot use {path} as data directory: {error.strerror}") from None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        lock = FileLock(self.path / "lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise CannotStart(
                f"another Wakeline server is already using the data directory {self.path}; "
                "stop it, or give this one its own --data-dir"
            ) from None
        except OSError as error:
            raise CannotStart(f"cannot write to {self.path}: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()

    def secret(self, name: str) -> str:
        """The random secret kept in the file `name`, made on first use for its owner alone."""
        path = self.path / name
        if not path.exists():
            draft = path.with_suffix(".new")
            with open(draft, "w", opener=lambda p, flags: os.open(p, flags, 0o600)) as file:
                file.write(secrets.token_urlsafe(32) + "\n")
                file.flush()
                os.fsync(file.fileno())
            draft.rename(path)
        if not (secret := path.read_text().strip()):
            raise CannotStart(f"{path} is empty; delete it to have a new one made")
        return secret

    def usage(self, settings: Settings, reusable: int) -> Usage:
        """`reusable` is the free space inside the files, which hardly shrink."""
        db_bytes = _size(self.events) + _size(self.control)
        wal_bytes = _size(Path(f"{self.events}.wal")) + _size(Path(f"{self.control}-wal"))
        disk = shutil.disk_usage(self.path)
        reusable = min(reusable, db_bytes)
        used = db_bytes + wal_bytes - reusable
        limit, reserve = settings.max_data_bytes, settings.free_disk_reserve
        percent = 100 * used / min(limit or disk.total, max(1, used + reusable + disk.free))
        room = disk.free + reusable - reserve
        if limit:
            room = min(room, limit * _PAUSE_AT_PERCENT // 100 - used)
        if disk.free < reserve // 2:  # the logs and the other store cannot use the free blocks
            room = 0
        return Usage(
            db_bytes,
            wal_bytes,
            reusable,
            disk.total,
            disk.free,
            limit or disk.total,
            round(percent, 1),
            max(0, room),
        )


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
