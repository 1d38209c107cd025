"""Who holds a browser's ticket, and in which project a person works."""

import asyncio

from starlette.requests import Request

from wakeline.console.session import Session
from wakeline.model.access import Caller
from wakeline.model.roles import Person
from wakeline.operations import people, sessions
from wakeline.operations.context import Dependencies


async def visitor_of(request: Request, session: Session) -> tuple[Caller, Person | None]:
    deps: Dependencies = request.scope["deps"]
    if not (deps.keyring.enforced and session.ticket.startswith(people.TICKET_PREFIX)):
        return await sessions.holder_of(deps, session.ticket), None
    person = await people.holder_of(deps, session.ticket)
    project = session.project
    # So that a link to an incident opens it, and with the best role that they have for it.
    if len(person.roles) > 1 and (home := await _home_of_subject(deps, request.path_params)):
        project = home if home in person.roles or None in person.roles else project
    return person.caller_in(project), person


async def _home_of_subject(deps: Dependencies, path: dict[str, str]) -> str | None:
    if "incident_id" in path:
        found = await asyncio.to_thread(deps.control.incidents.get, path["incident_id"])
        return found[0].project if found else None
    if "dispatch_id" in path:
        firing = await asyncio.to_thread(deps.control.firings.get, path["dispatch_id"])
        return firing.project if firing else None
    return None
