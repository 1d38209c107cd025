"""What an error's own words and labels say of where it comes from."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wakeline.connectors.conventions import HOST, PEER
from wakeline.model.events import StoredEvent
from wakeline.model.redaction import redact
from wakeline.model.service_names import aliases_of, without_credentials
from wakeline.model.services import ServiceMap
from wakeline.services.fields import PLACE_IN_CODE

_CALLEES = (PEER, "callee", "dependency", "upstream")
_CALLERS = ("caller", "called_by")
# Not a part of a path, a field's name, or who made the request.
_WORD = re.compile(
    r"(?:(?<=://)|(?<![\w./:@-]))(?<!\bby )(?<!caller=)(?<!client=)"
    r"[A-Za-z0-9][\w.-]+\w(?::\d{2,5})?(?![\w=]|\":)"
)
_ADDRESS = re.compile(r"(?!localhost|127\.|0\.0)(?:[A-Za-z][\w.-]*|\d+(?:\.\d+){3}):\d{2,5}")
_NO_ANSWER = re.compile(r"connect|dial|refused|time[d ]*out|unreachable|unavailable", re.IGNORECASE)
_CHARACTERS, _MOST_WORDS = 400, 24


class NamedServices(NamedTuple):
    callees: tuple[str, ...] = ()  # that it failed to call: by a label, an address, or on the map
    words: tuple[str, ...] = ()  # each counts only if a service of that name has an alert
    callers: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()  # by which its callers may know the service itself


def mentions_in(events: Sequence[StoredEvent], service: str, services: ServiceMap) -> NamedServices:
    callees = [*_labelled(events, _CALLEES, services)]
    callers = [*_labelled(events, _CALLERS, services)]
    calls, words = services.calls.get(service, frozenset()), []
    for event in events:
        text, own = redact(event.text)[:_CHARACTERS], set(event.labels.values())
        for word in _WORD.findall(text):
            if word in own or PLACE_IN_CODE.search(word):
                continue
            host = word.partition(":")[0]  # one without dots is a service's own name
            name = services.known_name(word) or services.name_of(word if "." in host else host)
            if name in calls or (_ADDRESS.fullmatch(word) and _NO_ANSWER.search(text)):
                callees.append(name)
            elif service not in services.calls.get(name, ()) and not word[0].isdigit():
                words.append(name)

    def distinct(names: list[str], *others: str) -> tuple[str, ...]:
        return tuple(one for one in dict.fromkeys(names) if one not in others)[:_MOST_WORDS]

    is_dependency = service not in services.calls
    hosts = (event.labels.get(HOST, "") for event in events if is_dependency)
    aliases = [alias for name in (service, *hosts) for alias in aliases_of(name) if is_dependency]
    return NamedServices(
        distinct(callees, service),
        distinct(words, service, *callers),
        distinct(callers, service),
        distinct(aliases),
    )


def _labelled(
    events: Sequence[StoredEvent], names: Sequence[str], services: ServiceMap
) -> Iterator[str]:
    for value in filter(None, (event.labels.get(name) for event in events for name in names)):
        if not PLACE_IN_CODE.search(value):
            yield services.name_of(without_credentials(value))
