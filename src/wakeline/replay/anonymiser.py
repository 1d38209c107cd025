"""Events, and what was made of them, as they may leave the company.

A field's name can mark its value as secret or personal. Such a value is then also replaced in the
rest of its event, as a template copies it into the text, and in the wake that quotes the event.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any, Literal, get_origin

import msgspec

from wakeline.briefing.vocabulary import is_outcome, is_state, words
from wakeline.connectors.conventions import SERVICE
from wakeline.model.redacted_events import UNSEEN, parse_exactly
from wakeline.model.redaction import REDACTED, is_within_secret
from wakeline.model.secret_names import is_secret_in_request
from wakeline.model.selection import SourceView
from wakeline.replay.format import EventLine
from wakeline.replay.pseudonyms import PREFIX, Pseudonyms

_PEOPLE = (
    "user|enduser|customer|author|committer|sender|pusher|owner|actor|assignee|creator|person"
    "|contact|recipient|patient|employee|member|cardholder"
)
# These match a field's path as `words` gives it.
_PERSONAL = re.compile(
    r"(?:^|_)(?:phone|telephone|mobile|tel|msisdn|ssn|iban|passport|dob|birth_?(?:day|date)"
    r"|date_of_birth|credit_card|(?:card|account|phone|passport)_(?:number|no)|pan|cvv|cvc|pin|otp"
    r"|tax_id|zip|(?:zip|post|postal)_?code|lat|lon|lng|latitude|longitude)$"
)
_PERSONAL_TEXT = re.compile(
    rf"(?:^|_)(?:(?:{_PEOPLE})_?(?:name|login|handle)|(?:first|last|given|family|middle)_?name"
    r"|user|usename|login|author|committer|actor|assignee|surname|e_?mail(?:_address)?"
    r"|(?:created|updated|deployed|approved|requested|triggered|modified)_by"
    r"|street(?:_?address|\d)?|address_?line_?\d|jwt|dsn|salt|bearer)$"
    r"|^(?:full|display)_?name$|(?:billing|shipping|home|mailing|postal|delivery)_address"
)
_ASSIGNED = re.compile(
    r"""(?<![\w.-])([\w.-]{1,64}+)(=\\?["']?|\\?["']: ?\\?["'])"""
    r"""((?<=["'])[^"'\\]{1,256}+|[^\s"'\\&,;)”]{1,256}+)"""
)
_SHORTEST_COPY = 3  # characters; a shorter value is in a text by chance
_PLAIN_VALUES = {"null", "none", "true", "false", "unknown", "error", "failed", REDACTED}


class Hidden(IntEnum):
    NOTHING = 0
    TEXT = 1  # a number of that name is a measurement, such as `cpu.user`
    ALL = 2


Leaf = Callable[[Any, Hidden], Any]


class Anonymiser:
    def __init__(self, fields: Collection[str], services: Collection[str], quoting: str) -> None:
        """`fields` are hidden besides the usual. `quoting` is all the text of the wake."""
        self._pseudonyms = Pseudonyms()
        self._asked = tuple(f"_{words(name)}_" for name in fields)
        self._services = services
        self._known: dict[str, str] = {}  # values to replace wherever they occur
        self._quoted: dict[str, str] = {}  # those of events that the wake has too
        self._hidden = lru_cache(4096)(self._hidden_at)
        self._is_quoted = lru_cache(20_000)(quoting.__contains__)

    def hide(self, values: Iterable[str]) -> None:
        for value in values:
            if value not in self._services:
                self._note(self._known, value)

    def event(self, line: EventLine, source: SourceView) -> EventLine:
        payload = parse_exactly(bytes(line.payload).decode())
        read_from = {one.name: one.field or "" for one in source.labels}
        hidden_labels = {
            name: max(self._hidden(name), self._hidden(read_from.get(name, "")))
            for name in (*line.labels, *line.numbers)
        }
        copies: dict[str, str] = {}

        def note(value: Any, hidden: Hidden) -> None:
            # A database's user is often named after its service, which must keep its name.
            text = _to_hide(value, hidden)
            if text and text not in self._services and text != line.labels.get(SERVICE):
                self._note(copies, text)

        def replaced(value: Any, hidden: Hidden = Hidden.NOTHING) -> Any:
            if text := _to_hide(value, hidden):
                return self._pseudonyms.of(text)
            return self._text(value, copies) if isinstance(value, str) else value

        self._mapped(payload, note)
        for name, value in line.labels.items():
            note(value, hidden_labels[name])
        hidden_key = hidden_labels.get(source.key_label or "", Hidden.NOTHING)
        if hidden_key:
            self._note(copies, line.key)
        self._quoted |= {old: new for old, new in copies.items() if self._is_quoted(old)}
        copies |= self._known
        within = self._pseudonyms.within
        return msgspec.structs.replace(
            line,
            key=replaced(line.key, hidden_key),
            event_type=replaced(line.event_type),
            text=replaced(line.text),
            labels={within(k): replaced(one, hidden_labels[k]) for k, one in line.labels.items()},
            numbers={
                within(k): one for k, one in line.numbers.items() if hidden_labels[k] < Hidden.ALL
            },
            payload=msgspec.Raw(msgspec.json.encode(self._mapped(payload, replaced))),
        )

    def field(self, name: str, value: Any) -> Any:
        """A value that a trigger or a selector compares a field with."""
        if isinstance(value, list):
            return [self.field(name, one) for one in value]
        if text := _to_hide(value, self._hidden(name)):
            self._note(self._quoted, text)
            return self._pseudonyms.of(text)
        return self.quoted(value)

    def quoted(self, value: Any) -> Any:
        """A part of the wake, once all events have been seen."""
        if isinstance(value, dict):
            return {self.quoted(name): self.quoted(one) for name, one in value.items()}
        if isinstance(value, list | tuple):
            return [*map(self.quoted, value)]
        if isinstance(value, msgspec.Struct):
            # A user can be called `info`, as a severity is.
            free = (f.name for f in msgspec.structs.fields(value) if get_origin(f.type) != Literal)
            parts = {name: self.quoted(getattr(value, name)) for name in free}
            return msgspec.structs.replace(value, **parts)
        return self._text(value, self._quoted | self._known) if isinstance(value, str) else value

    def _note(self, copies: dict[str, str], value: str) -> None:
        left, pseudonym = self._pseudonyms.within(value), self._pseudonyms.of(value)
        if left != pseudonym and len(left) >= _SHORTEST_COPY and left.lower() not in _PLAIN_VALUES:
            copies[left] = pseudonym

    def _text(self, text: str, copies: Mapping[str, str]) -> str:
        text = self._pseudonyms.within(text)
        if text in copies:
            return copies[text]
        for old in sorted((one for one in copies if one in text), key=len, reverse=True):
            text = re.sub(rf"(?<![^\W_]){re.escape(old)}(?![^\W_])", copies[old], text)
        return _ASSIGNED.sub(self._assigned, text) if "=" in text or ":" in text else text

    def _assigned(self, match: re.Match[str]) -> str:
        name, sign, value = match.groups()
        if self._hidden(name) == Hidden.NOTHING or value in self._services:
            return match[0]
        is_done = value.startswith(PREFIX) or value.endswith("@example.invalid")
        is_plain = value.lower() in _PLAIN_VALUES
        return match[0] if is_done or is_plain else name + sign + self._pseudonyms.of(value)

    def _mapped(self, value: Any, leaf: Leaf, path: str = "") -> Any:
        if isinstance(value, list):
            return [self._mapped(one, leaf, path) for one in value]
        if not isinstance(value, dict):
            return leaf(value, self._hidden(path))
        # Environments and headers are lists of a name and a value.
        names = (one for key, one in value.items() if key.lower() in ("name", "key"))
        pair_name = next((one for one in names if isinstance(one, str)), "")
        return {
            self._pseudonyms.within(key): self._mapped(
                one, leaf, f"{path}.{pair_name if pair_name and key.lower() == 'value' else key}"
            )
            for key, one in value.items()
        }

    def _hidden_at(self, path: str) -> Hidden:
        path = UNSEEN.sub("", path).lstrip(".")
        name = words(path)
        is_asked = any(one in f"_{name}_" for one in self._asked)
        if is_asked or is_within_secret(path) or _PERSONAL.search(name):
            return Hidden.ALL
        last = path.rpartition(".")[2]
        may_be_secret = last.lower() not in ("key", "code") and is_secret_in_request(last)
        is_named = may_be_secret and not (is_outcome(last) or is_state(last))
        return Hidden.TEXT if is_named or _PERSONAL_TEXT.search(name) else Hidden.NOTHING


def _to_hide(value: Any, hidden: Hidden) -> str:
    if hidden is Hidden.NOTHING or value is None or isinstance(value, bool):
        return ""
    if isinstance(value, str):
        return value
    return msgspec.json.encode(value).decode() if hidden is Hidden.ALL else ""
