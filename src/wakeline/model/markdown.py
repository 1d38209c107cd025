"""Writing Markdown in which users' and events' text stays text."""

import re
from collections.abc import Iterable, Sequence

from wakeline.model.redacted_events import UNSEEN, redacted_text
from wakeline.model.values import one_line

_LONGEST = 4000
# Within a word, `_` means nothing, and names are full of it.
_MARKUP = re.compile(
    r"[\\`*\[\]<>|~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|(?<!\S)#|^[-+=]|(?<=^\d)[.)](?= |$)"
)
_LIST_NUMBER = re.compile(r"^(\d{2,9})([.)])(?= |$)")


def text(value: str) -> str:
    """Redacted, on one line, and with no markup, wherever in a line it is put."""
    line = UNSEEN.sub("", one_line(redacted_text(value), _LONGEST)).strip()
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))


def quote(value: str) -> str:
    """A text of several lines, as a block."""
    paragraphs = re.split(r"\n\s*\n", redacted_text(value).strip())
    blocks = ("  \n".join(f"> {text(line)}" for line in one.splitlines()) for one in paragraphs)
    return "\n>\n".join(blocks)


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def section(title: str, *blocks: str, empty: str = "") -> str:
    """Without blocks it says `empty`; without that too, it is left out."""
    body = "\n\n".join(filter(None, blocks)) or empty
    return f"## {title}\n\n{body}" if body else ""


def document(title: str, *blocks: str) -> str:
    return "\n\n".join((f"# {title}", *filter(None, blocks))) + "\n"
