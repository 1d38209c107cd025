"""What the commands that move much data share."""

import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wakeline.model.errors import Invalid, Unavailable


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """A draft for its owner alone, which replaces `path` only once it is whole and on disk."""
    if (path.exists() and not path.is_file()) or not path.parent.is_dir():
        raise Invalid(f"cannot write {path}; name a file in a directory that exists")
    try:
        with interruptible():
            handle, name = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
            try:
                yield Path(name)
                os.fsync(handle)
                Path(name).replace(path)
            finally:
                os.close(handle)
                Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise Unavailable(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def interruptible() -> Iterator[None]:
    """A signal to stop unwinds the block, so that what it has half written is removed."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    before = {
        number: signal.signal(number, interrupt)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if threading.current_thread() is threading.main_thread()
        and signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if received:  # whatever was raised: DuckDB makes a RuntimeError of it
            sys.exit(128 + received[0])


@contextmanager
def progress(doing: str) -> Iterator[Callable[[int, int | None], None]]:
    """Gives a function to call with how much is done, and of how much if that is known."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = (
        doing,
        BarColumn(),
        TaskProgressColumn(text_format_no_percentage="{task.completed:,}"),
    )
    console = Console(stderr=True)
    with Progress(*columns, TimeElapsedColumn(), console=console, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
