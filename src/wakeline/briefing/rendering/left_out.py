"""What a briefing does not show, and the calls that return it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wakeline.briefing.rendering.sections import Section, size_of
from wakeline.briefing.request import BriefingRequest
from wakeline.briefing.wording import safe
from wakeline.model.durations import SECOND, Micros, format_duration
from wakeline.model.redaction import redact_field
from wakeline.model.times import iso

_PAGE = 1_000
_HEADING = ["", "## Left out"]
_PAGING = f'A read returns the newest rows; add "offset": {_PAGE} and so on for older ones.'
_BY_ID = "Events by id, with their payloads: GET /api/events?ids=ID,ID"


@dataclass
class Tally:
    """The events of one source that one selector finds."""

    source: str
    selector: dict[str, str]
    since: Micros
    events: int
    shown: int = 0
    folded: int = 0  # not shown, but counted in a line that is

    @property
    def hidden(self) -> int:
        return self.events - self.shown


def left_out(request: BriefingRequest, tallies: Sequence[Tally], room: int) -> Section:
    """As exact as the room allows: a call for each source, one for all, or only the count."""
    hidden = [tally for tally in tallies if tally.hidden > 0]
    data = [
        {
            "source": safe(tally.source),
            "events": tally.hidden,
            "folded": tally.folded,
            "read": _call(request, [tally]),
        }
        for tally in hidden
    ]
    forms = [["", _BY_ID]] if tallies else []
    if hidden:
        each = [
            f"- {_count(tally)} ({tally.folded:,} folded above): {_post(entry['read'])}"
            for tally, entry in zip(hidden, data, strict=True)
        ]
        paging = [_PAGING] if any(tally.events > _PAGE for tally in hidden) else []
        counts = "- " + "; ".join(map(_count, hidden))
        total = f"{sum(tally.hidden for tally in hidden):,} events"
        own = [tally for tally in hidden if tally.selector == hidden[0].selector]
        together = _post(_call(request, own))
        forms = [
            [*_HEADING, *lines]
            for lines in (
                [*each, *paging, _BY_ID],
                each,
                [counts, together],
                [total, together],
                [counts],
                [total],
            )
        ]
    return Section(next((form for form in forms if size_of(form) <= room), []), {"left_out": data})


def _count(tally: Tally) -> str:
    return f"{safe(tally.source)}: {tally.hidden:,} of {tally.events:,} events"


def _call(request: BriefingRequest, tallies: Sequence[Tally]) -> dict[str, Any]:
    first = tallies[0]
    selector = first.selector or {"source": first.source}
    window = request.at - min(tally.since for tally in tallies)
    return {
        "selector": {name: redact_field(name, value) for name, value in selector.items()},
        "window": format_duration(-(-window // SECOND) * SECOND),
        "at": iso(request.at),
        "sources": [tally.source for tally in (tallies if first.selector else [first])],
        "limit": _PAGE,
    }


def _post(call: object) -> str:
    # JSON escapes whatever could break the line, and the call still works.
    return f"POST /read {json.dumps(call, separators=(',', ':'))}"
