"""What the commands that move much data share."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wakeline.model.errors import Invalid


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """A draft for its owner alone, which replaces `path` only once it is whole and on disk."""
    if (path.exists() and not path.is_file()) or not path.parent.is_dir():
        raise Invalid(f"cannot write {path}; name a file in a directory that exists")
    handle, name = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
    try:
        yield Path(name)
        os.fsync(handle)
        Path(name).replace(path)
    finally:
        os.close(handle)
        Path(name).unlink(missing_ok=True)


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
