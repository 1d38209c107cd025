"""Silencing just the members of one incident."""

import asyncio
from typing import Annotated

from pydantic import Field

from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Trigger
from wakeline.catalog.silences import labels_of, put_silence
from wakeline.model.durations import Micros, PositiveDuration, parse_duration
from wakeline.model.errors import Conflict
from wakeline.model.incidents import Alert
from wakeline.model.redaction import redact
from wakeline.model.silences import SilenceSpec
from wakeline.model.times import iso
from wakeline.operations.context import Call, Json
from wakeline.operations.declaration import destroys
from wakeline.operations.incidents import load_incident

_MOST_SILENCES = 200
_MOST_READ = 5000  # of its alerts, among which are those that have ended
LONGEST_REASON = 400
_Reason = Annotated[str, Field(max_length=LONGEST_REASON)]


@destroys(
    "POST /api/incidents/{incident_id}/silence",
    scope="respond",
    narrowed=True,
    status=201,
    catalog=True,
    fixed={"starts": None},
)
async def silence_incident(
    call: Call,
    incident_id: str,
    duration: PositiveDuration,
    reason: _Reason = "",
    starts: Micros | None = None,
) -> Json:
    """Adds a silence for each open member. One that joins later is not covered."""
    incident, _ = await load_incident(call, incident_id)
    members = await members_to_silence(call, incident.id)
    starts = starts or call.deps.clock.now()
    shared = {
        "starts": iso(starts),
        "ends": iso(starts + parse_duration(duration)),
        "author": call.caller.named(),
        "reason": ": ".join(filter(None, (f"Incident {incident.id}", redact(reason.strip())))),
    }
    specs = [SilenceSpec(trigger=one.trigger, match=labels_of(one), **shared) for one in members]

    def put_all(draft: Draft) -> list[str]:
        return [put_silence(draft, spec, restart=True).name for spec in specs]

    names = list(dict.fromkeys(await call.change(put_all)))
    return {"incident_id": incident.id, "until": shared["ends"], "silences": names}


async def members_to_silence(call: Call, incident_id: str) -> list[Alert]:
    alerts = await asyncio.to_thread(call.deps.control.incidents.alerts, incident_id, _MOST_READ)
    triggers = call.catalog.all(Trigger)
    members = [one for one in alerts if one.ended_at is None and one.trigger in triggers]
    if not members:
        raise Conflict(f"{incident_id} is already resolved")
    if len(members) > _MOST_SILENCES or len(alerts) == _MOST_READ:
        raise Conflict(
            f"{incident_id} has over {_MOST_SILENCES} members; acknowledge it, or add one silence "
            "for a label that they share"
        )
    return members
