"""What each press, form and mention does, through the operations that the API uses.

After a crash a request is taken up again, so each action first looks whether it is already done.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from wakeline.delivery.slack.bot import Bot
from wakeline.delivery.slack.status import moment
from wakeline.model.durations import Micros, parse_duration
from wakeline.model.errors import Conflict, Invalid
from wakeline.model.incidents import Explanation, Incident
from wakeline.model.records import Record
from wakeline.model.runs import run_id_of
from wakeline.model.slack_requests import Answer, SlackRequest
from wakeline.model.values import counted
from wakeline.operations.context import Call
from wakeline.operations.incident_questions import ask_about_incident
from wakeline.operations.incident_silences import members_to_silence, silence_incident
from wakeline.operations.incident_views import suspects_of
from wakeline.operations.incidents import acknowledge_incident, resolve_incident
from wakeline.operations.records import give_feedback
from wakeline.slack_app import forms
from wakeline.store.control.records import blank_record


@dataclass(frozen=True)
class Action:
    call: Call
    bot: Bot
    request: SlackRequest
    incident: Incident
    explanation: Explanation | None
    tried_at: Micros | None  # of an earlier try, which may have done it

    def was_done(self, at: Micros | None, by: str | None) -> bool:
        """Whether that was the earlier try."""
        return self.tried_at is not None and (at or 0) >= self.tried_at and self.is_own(by)

    def is_own(self, name: str | None) -> bool:
        return name == self.call.caller.named()

    async def record(self) -> Record:
        found = await asyncio.to_thread(self.call.deps.control.records.get, self.incident.id)
        return found or blank_record(self.incident)


async def _acknowledge(action: Action) -> None:
    incident = action.incident
    notes = (one for one in incident.notes if one.what == "acknowledged")
    if action.is_own(incident.acknowledged_by) or any(
        action.was_done(one.at, one.detail) for one in notes
    ):
        return
    if incident.acknowledged_by and incident.resolved_at is None:
        raise Conflict(f"{incident.acknowledged_by} has already acknowledged it")
    await acknowledge_incident(action.call, incident.id)


async def _resolve(action: Action) -> None:
    incident = action.incident
    if not (incident.ending == "user" and action.is_own(incident.notes[-1].detail)):
        await resolve_incident(action.call, incident.id)


async def _open_silence_form(action: Action) -> None:
    members = await members_to_silence(action.call, action.incident.id)
    form = forms.silence_form(action.request, members)
    await action.bot.open_form(action.request.values["trigger_id"], form)


async def _silence(action: Action) -> Answer:
    """It counts from the request's arrival, so a second try makes the same silences."""
    request = action.request
    duration, reason = (request.values.get(name, "") for name in ("duration", "reason"))
    if duration not in forms.DURATIONS:
        raise Invalid("the form did not say for how long")
    ends = request.at + parse_duration(duration)
    if ends <= action.call.deps.clock.now():
        raise Conflict(f"the silence would have ended at {moment(ends)}")
    made = await silence_incident(action.call, action.incident.id, duration, reason, request.at)
    alerts = counted(len(made["silences"]), "alert")
    said = f"{action.call.caller.name} silenced {alerts} of this incident until {moment(ends)}."
    return Answer(f"{said} {reason}", is_public=True)


async def _open_feedback_form(action: Action) -> None:
    record = await action.record()
    suspects = suspects_of(record, action.explanation)
    form = forms.feedback_form(action.request, suspects, record.feedback)
    await action.bot.open_form(action.request.values["trigger_id"], form)


async def _give_feedback(action: Action) -> None:
    record = await action.record()
    if not any(action.was_done(one.at, one.by) for one in record.remarks if one.what == "feedback"):
        given = forms.feedback_in(action.request.values, suspects_of(record, action.explanation))
        await give_feedback(action.call, action.incident.id, given)


async def _ask(action: Action) -> Answer:
    request = action.request
    if not (question := request.values["text"]):
        raise Invalid("write your question after the mention")
    run_id = run_id_of(request.id, "")
    run = await ask_about_incident(action.call, action.incident.id, question, run_id)
    request.run_id = run_id
    return Answer(f"{run.agent} has your question, and will answer in this thread.")


ACTIONS: dict[str, Callable[[Action], Awaitable[Answer | None]]] = {
    "acknowledge": _acknowledge,
    "resolve": _resolve,
    "silence_form": _open_silence_form,
    "silence": _silence,
    "feedback_form": _open_feedback_form,
    "feedback": _give_feedback,
    "question": _ask,
}
