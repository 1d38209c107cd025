"""The server's log: JSON for a collector, text for a terminal, and no secret in either."""

import json
import logging
import sys
import threading
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from wakeline.cli import output
from wakeline.cli.environment import variable
from wakeline.model.errors import Invalid
from wakeline.model.redaction import redact
from wakeline.model.secrets import scrub

log = logging.getLogger("wakeline")


class LogFormatter(logging.Formatter):
    """Messages are written without secrets. This is for those in a library's exception."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json
        self.secrets: Callable[[], Iterable[str]] = list

    def format(self, record: logging.LogRecord) -> str:
        texts = {"message": record.getMessage()}
        if record.exc_info:
            texts["exception"] = self.formatException(record.exc_info)
        secrets = list(self.secrets())
        texts = {name: redact(scrub(text, secrets)) for name, text in texts.items()}
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        if self.as_json:
            level = record.levelname.lower()
            return json.dumps({"time": time, "level": level, "logger": record.name, **texts})
        texts["message"] = f"{time} {record.levelname} {output.one_line(texts['message'])}"
        return output.plain("\n".join(texts.values()))


def start_log() -> LogFormatter:
    level = variable("LOG_LEVEL", str, "info").upper()
    if level not in logging.getLevelNamesMapping():
        raise Invalid("use debug, info, warning or error", field="WAKELINE_LOG_LEVEL")
    style = variable("LOG_FORMAT", str, "text" if sys.stderr.isatty() else "json").lower()
    if style not in ("json", "text"):
        raise Invalid("use json or text", field="WAKELINE_LOG_FORMAT")
    formatter, handler = LogFormatter(style == "json"), logging.StreamHandler()
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler])
    log.setLevel(level)  # libraries' debug lines can hold secrets
    logging.raiseExceptions = False  # on a full disk it would print the record unmasked
    logging.captureWarnings(True)
    threading.excepthook = lambda crash: log.error("a thread failed", exc_info=crash.exc_value)
    return formatter
