"""How on-call has gone: right causes, firings per wake, response times and noisy triggers."""

import asyncio

from wakeline.catalog.entries import Trigger
from wakeline.model.durations import SECOND, Micros, parse_duration
from wakeline.model.errors import Invalid
from wakeline.model.times import iso
from wakeline.operations.context import Call, Json
from wakeline.operations.declaration import reads
from wakeline.store.control.reports import Timing

PERIOD = "30d"
_NOISIEST = 5


@reads("GET /api/figures", narrowed=True)
async def get_figures(call: Call, last: str = PERIOD, project: str | None = None) -> Json:
    """Of the incidents that opened in the `last` stretch. Merged ones count once."""
    since, triggers = start_of(call, last), call.catalog.all(Trigger)
    schedules = [name for name, one in triggers.items() if one.spec.condition.every]
    found = await asyncio.to_thread(
        call.deps.control.reports.figures, since, call.project_id(project), schedules, _NOISIEST
    )
    return {
        "since": iso(since),
        "incidents": found.incidents,
        "first_suspect": {
            "right": found.right,
            "with_feedback": found.judged,
            "share": _ratio(found.right, found.judged),
        },
        "firings": found.firings,
        "wakes": found.wakes,
        "firings_per_wake": _ratio(found.firings, found.wakes),
        "time_to_acknowledge": _timing(found.to_acknowledge),
        "time_to_resolve": _timing(found.to_resolve),
        "noisiest_triggers": [
            {"trigger": one.trigger, "firings": one.firings, "incidents_opened": one.opened}
            for one in found.noisiest
        ],
    }


def start_of(call: Call, last: str) -> Micros:
    if not (length := parse_duration(last, "last")):
        raise Invalid("must be longer than 0s", field="last")
    return max(0, call.deps.clock.now() - length)


def _ratio(part: int, whole: int) -> float | None:
    return round(part / whole, 3) if whole else None


def _timing(timing: Timing) -> Json:
    seconds = None if timing.median is None else round(timing.median / SECOND, 1)
    return {"median_seconds": seconds, "incidents": timing.incidents}
