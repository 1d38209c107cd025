"""Services and addresses that an error names, as in "timeout calling ledger"."""

import re
from collections import defaultdict

from wakeline.briefing import vocabulary
from wakeline.briefing.detectors.counts import FEW
from wakeline.briefing.evidence import Evidence, Kind, Role
from wakeline.briefing.reading.patterns import Pattern
from wakeline.briefing.reading.readings import Readings
from wakeline.briefing.reading.severity import Severity
from wakeline.briefing.wording import listed
from wakeline.model.redaction import redact
from wakeline.services.fields import PLACE_IN_CODE

_CHARACTERS, _LONGEST_WORD = 600, 10
_TOKEN = re.compile(r"(?<![\w.-])(\w++(?:[.-]\w++)*+)(?:(?::|', port=|\", port )(\d{2,5})\b)?")
# A service called `search` or `order` is also an everyday word, so it must stand as a callee does.
_AS_A_CALLEE = re.compile(
    r"(?i)(?://|\b(?:to|from|calling|call|reach|lookup|dial"
    r"|service|upstream|host|peer|backend)[ :='\"]{1,3})$"
)
_AS_A_SUBJECT = re.compile(
    r"(?i)['\"]? (?:service |is )?(?:unavailable|unreachable|down|returned|timed out)"
)
_HOST = re.compile(
    r"(?!127\.|0\.0\.0\.0|localhost)(?:\d+(?:\.\d+){3}|[a-z][\w-]*(?:\.[a-z][\w-]*)*)"
)
_HEARSAY = 0.9  # against the error that names it
_EACH_FURTHER = 0.3


class Mentions:
    def __init__(self, readings: Readings) -> None:
        self._readings = readings

    def of(self, pattern: Pattern, events: int) -> tuple[str, ...]:
        """An address that nothing is known of counts only if calls to it keep failing."""
        if pattern.event_type == "span":  # its name is its own, and its trace says the rest
            return ()
        text, known, strangers = pattern.text[:_CHARACTERS], [], {}
        for found in _TOKEN.finditer(text):
            host, port = found.groups()
            if name := self._known(found, text):
                known.append(name)
            elif port and _HOST.fullmatch(host) and not PLACE_IN_CODE.search(f"{host}:{port}"):
                strangers[found.span()] = host if port in ("80", "443") else f"{host}:{port}"
        is_lasting = events >= FEW and pattern.severity >= Severity.ERROR
        if strangers and not known and is_lasting and vocabulary.is_relayed(text):
            shown = redact(pattern.text)  # a URL's login, such as `app:54321`, is no address
            known = [name for (start, end), name in strangers.items() if text[start:end] in shown]
            del known[:-1]
        return tuple(name for name in dict.fromkeys(known) if name != pattern.entity)

    def _known(self, found: re.Match[str], text: str) -> str | None:
        (host, port), names = found.groups(), self._readings.service_names
        is_called = bool(
            port or _AS_A_CALLEE.search(text, max(0, found.start() - 12), found.start())
        )
        is_a_word = host.isalpha() and len(host) <= _LONGEST_WORD
        if is_a_word and not (is_called or _AS_A_SUBJECT.match(text, found.end())):
            return None
        if host.isdigit():
            return None
        forms = [f"{host}:{port}"] * bool(port) + [host]
        if is_called:
            forms = [*map(self._readings.name_of, forms), host.partition(".")[0]]
        return next((form for form in forms if form in names and not form.isdigit()), None)


def named_entities(failures: list[Evidence]) -> list[Evidence]:
    """For each one that is named, the errors that name it. `failures` has the weightiest first."""
    by_name: dict[str, dict[str, Evidence]] = defaultdict(dict)
    for failure in failures:
        for name in failure.blames:
            by_name[name].setdefault(failure.entity, failure)
    found = []
    for name, callers in by_name.items():
        first, *others = callers.values()
        score = first.score / len(first.blames) + _EACH_FURTHER * sum(
            one.score for one in others[:3]
        )
        found.append(
            Evidence(
                Kind.NAMED,
                Role.FAILING,
                name,
                first.source,
                f"named in the errors of {listed(list(callers))}",
                _HEARSAY * score,
                first.onset,
                first.until,
                title=first.title if first.thrown else "calls to it fail",
                is_mild=name[0].isdigit() and not others,
                topic=f"named {name}",
                positions=[first.blames[name]],
                thrown=first.thrown,
                victims=tuple(callers),
            )
        )
    return found
