"""What people say of an incident: its real cause and its fix, notes, and who owns it."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Literal, Self

from msgspec.structs import replace
from pydantic import Field, StringConstraints, model_validator

from wakeline.model.access import ANYONE, LONGEST_NAME
from wakeline.model.errors import Conflict, Invalid, NotFound
from wakeline.model.incidents import Explanation
from wakeline.model.records import Feedback, NamedSuspect, Record, Remark
from wakeline.model.redaction import redact
from wakeline.model.spec import InvalidSpec, Spec
from wakeline.model.values import one_line
from wakeline.operations.context import Call, Json
from wakeline.operations.declaration import AsTool, changes, destroys
from wakeline.operations.incident_views import show_record, suspects_of
from wakeline.operations.incidents import load_incident
from wakeline.store.control.audit import AuditEntry
from wakeline.store.control.records import blank_record

_MOST_REMARKS, _LONGEST_NOTE = 500, 4000
_Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=LONGEST_NAME)]
_Sentences = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)]


class FeedbackSpec(Spec):
    suspect: _Name = Field("", description="The briefing's suspect that was the cause.")
    cause: _Sentences = Field("", description="In your words. Without `suspect`, none was right.")
    wrong: bool = Field(False, description="No suspect was right, and the cause is not known.")
    fix: _Sentences = Field("", description="What fixed it.")

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if self.wrong and self.suspect:
            raise InvalidSpec.at("wrong", message="contradicts `suspect`; give one of them")
        if not (self.suspect or self.cause or self.wrong or self.fix):
            raise InvalidSpec.at("suspect", message="give `suspect`, `cause`, `wrong` or `fix`")
        return self


@changes(
    "POST /api/incidents/{incident_id}/feedback", scope="respond", narrowed=True, tool=AsTool()
)
async def give_feedback(call: Call, incident_id: str, feedback: FeedbackSpec) -> Json:
    """Confirm a suspect or name the real cause, and the fix. Later briefings state it as fact."""
    incident, explanation = await load_incident(call, incident_id)
    now, by = call.deps.clock.now(), _name_of(call)

    def amend(record: Record) -> str:
        given = record.feedback or Feedback(now, by)
        said = []
        if feedback.suspect or feedback.cause or feedback.wrong:
            judged = _judged(Feedback(now, by), feedback, record, explanation)
            given = replace(judged, fix=given.fix, fix_by=given.fix_by)
            said.append(f"the cause was {given.cause}" if given.cause else "no suspect was right")
        if feedback.fix:
            given = replace(given, fix=redact(feedback.fix), fix_by=by)
            said.append(f"the fix was {given.fix}")
        record.feedback = given
        return "; ".join(said)

    return await _write(call, blank_record(incident), "feedback", amend)


@destroys("DELETE /api/incidents/{incident_id}/feedback", scope="respond", narrowed=True)
async def withdraw_feedback(call: Call, incident_id: str) -> Json:
    """Briefings stop passing it on. This also works once the incident itself has expired."""
    record = await asyncio.to_thread(call.deps.control.records.get, incident_id)
    if not record or call.caller.project not in (None, record.project):
        record = blank_record((await load_incident(call, incident_id))[0])

    def withdraw(record: Record) -> str:
        if not record.feedback:
            raise NotFound(f"{record.incident} has no feedback")
        record.feedback = None
        return "withdrawn"

    return await _write(call, record, "feedback", withdraw)


@changes("POST /api/incidents/{incident_id}/notes", scope="respond", narrowed=True, tool=AsTool())
async def add_note(call: Call, incident_id: str, text: str) -> Json:
    """Add a note to an incident."""
    text = text.replace("\r\n", "\n").strip()
    if not 0 < len(text) <= _LONGEST_NOTE:
        raise Invalid(f"give from 1 to {_LONGEST_NOTE:,} characters", field="text")
    incident, _ = await load_incident(call, incident_id)

    def note(record: Record) -> str:
        if len(record.notes) >= _MOST_REMARKS:
            raise Conflict(f"{incident.id} has {_MOST_REMARKS} notes, which is the limit")
        return redact(text)

    return await _write(call, blank_record(incident), "note", note)


@destroys("PUT /api/incidents/{incident_id}/owner", scope="respond", narrowed=True)
async def set_owner(call: Call, incident_id: str, owner: _Name = "") -> Json:
    """Without `owner` it is the caller."""
    if not owner and call.caller is ANYONE:
        raise Invalid("with auth off nobody knows who you are, so give a name", field="owner")
    return await _assign(call, incident_id, one_line(redact(owner), LONGEST_NAME) or _name_of(call))


@destroys("DELETE /api/incidents/{incident_id}/owner", scope="respond", narrowed=True)
async def clear_owner(call: Call, incident_id: str) -> Json:
    """Nobody owns it from then on."""
    return await _assign(call, incident_id, "")


async def _assign(call: Call, incident_id: str, owner: str) -> Json:
    incident, _ = await load_incident(call, incident_id)

    def assign(record: Record) -> str:
        record.owner = owner
        return owner

    return await _write(call, blank_record(incident), "owner", assign)


def _name_of(call: Call) -> str:
    return "somebody" if call.caller is ANYONE else call.caller.named()


def _judged(
    new: Feedback, given: FeedbackSpec, record: Record, explanation: Explanation | None
) -> Feedback:
    suspects = suspects_of(record, explanation)
    confirmed = _named(given.suspect, suspects) if given.suspect else None
    cause = redact(given.cause)
    if confirmed:
        cause = f"{confirmed.entity}: {cause}" if cause else confirmed.text
    return replace(
        new,
        suspect=confirmed.entity if confirmed else "",
        cause=cause,
        first_was_right=confirmed == suspects[0] if suspects else None,
    )


def _named(name: str, suspects: tuple[NamedSuspect, ...]) -> NamedSuspect:
    exact = (one for one in suspects if one.entity == name)
    any_case = (one for one in suspects if one.entity.casefold() == name.casefold())
    if found := next(exact, None) or next(any_case, None):
        return found
    names = ", ".join(one.entity for one in suspects) or "none"
    raise Invalid(
        f"the briefing's suspects are {names}; for another, give `cause` alone", field="suspect"
    )


async def _write(
    call: Call,
    blank: Record,
    what: Literal["note", "owner", "feedback"],
    edit: Callable[[Record], str],
) -> Json:
    """`edit` returns the line for the history."""
    now = call.deps.clock.now()

    def edit_and_remark(record: Record) -> None:
        record.remark(Remark(now, _name_of(call), what, edit(record)), _MOST_REMARKS)

    entry = AuditEntry.by(call.caller, now, what, "incident", blank.incident)
    record = await asyncio.to_thread(
        call.deps.control.records.change, blank, edit_and_remark, entry
    )
    return {"incident_id": record.incident, **show_record(record)}
