"""What common words in field names and log lines mean. Nothing here is about one system."""

import re

# These two also run in the store, so they keep to what RE2 and Python read alike.
CHANGE_WORDS = (
    r"\b(?:(?:re)?deploy|releas(?:e|ed)\b|roll(?:ed|ing)?[ _-]?(?:out|back)|migrat|upgrad|shipped"
    r"|feature[ _-]?flag|flag\b|toggle|(?:re)?config|restart|reboot|failover|scaled|hotfix|revert)"
)
FAILURE_WORDS = (
    r"error|exception|\b(?:fail|fatal|panic|critical|severe|crash|refused|denied|unavailable"
    r"|timed?[ _-]?out|deadlock|exhausted|oom|out of memory|killed|unreachable|cannot|could not"
    r"|unable to|traceback|warn)"
)

_OUTCOME = re.compile(
    r"(?:^|_)(?:status|level|levelname|severity|state|outcome|result|transition|error)"
    r"(?:_code|_text)?$"
)


def words(name: str) -> str:
    """`httpStatus` and `http.status` as `http_status`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).lower()


def is_outcome(label: str) -> bool:
    """Whether a label of this name says how an event went."""
    return bool(_OUTCOME.search(words(label)))
