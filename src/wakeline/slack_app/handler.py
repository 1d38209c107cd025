"""Taking one request through its steps: who asks, the action, and the answer. Each is stored."""

import asyncio
import logging
from collections import defaultdict
from dataclasses import replace

from wakeline.delivery.slack import blocks
from wakeline.delivery.slack.bot import Bot
from wakeline.delivery.slack.setup import setup_of
from wakeline.model.durations import DAY, HOUR
from wakeline.model.errors import Conflict, NotFound, RemoteError, Unavailable, WakelineError
from wakeline.model.redaction import redact
from wakeline.model.runs import Run
from wakeline.model.slack_requests import Answer, SlackRequest
from wakeline.operations.context import Call, Dependencies
from wakeline.operations.incidents import load_incident
from wakeline.runtime.workers import to_the_end
from wakeline.slack_app.actions import ACTIONS, Action
from wakeline.slack_app.people import People
from wakeline.store.control.slack import Thread

log = logging.getLogger(__name__)

ACTED = "acted in Slack"  # a topic, with the thread as news
_ACTED_WITHIN = HOUR  # after that, the incident may no longer be what the person saw
_ANSWERED_WITHIN = DAY


class Handler:
    def __init__(self, deps: Dependencies) -> None:
        self._deps = deps
        self._rows = deps.control.slack_requests
        self._people: tuple[str | None, People] = None, People(deps.clock)
        self._acting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # by project

    async def advance(self, request: SlackRequest) -> None:
        """A question stops here until its run has ended. Raises an error that may pass."""
        if not request.answer and not request.run_id:
            request.answer = await self._outcome(request)
            self._deps.peers.tell(ACTED, request.thread)
            await self._store(request)
        elif not request.answer and request.run_id:
            run = await asyncio.to_thread(self._deps.control.runs.get, request.run_id)
            if run and not run.finished_at:
                return
            request.answer, request.run_id = _answer_of(run) if run else None, None
            await self._store(request)
        if request.answer:
            # Stopping between the post and its record would post it again.
            await to_the_end(self._send(request, request.answer))

    async def _outcome(self, request: SlackRequest) -> Answer | None:
        try:
            return await self._act(request)
        except WakelineError as error:
            if _may_pass(error):
                raise
            reason = error.message
        except Exception as error:
            log.exception("a request from Slack failed")
            reason = f"internal error: {type(error).__name__}"
        return Answer(f"Nothing was done: {reason}.")

    async def _act(self, request: SlackRequest) -> Answer | None:
        deps = self._deps
        if deps.clock.now() - request.at > _ACTED_WITHIN:
            if request.begun_at:
                return Answer("Wakeline was interrupted in this. Check the incident's state.")
            raise Conflict("Wakeline could not act on this within an hour; ask again if need be")
        setup = setup_of(deps.settings, deps.catalog_manager.current)
        bot = setup.bot(deps.http)
        if self._people[0] != setup.bot_token:  # another token may be of another workspace
            self._people = setup.bot_token, People(deps.clock)
        caller = await self._people[1].caller(bot, setup.responders, request.user)
        incident_id = await asyncio.to_thread(self._incident_of, request)
        project = (await load_incident(Call(deps, caller), incident_id))[0].project
        call = Call(deps, replace(caller, project=project))
        tried_at, request.begun_at = request.begun_at, request.begun_at or deps.clock.now()
        await asyncio.to_thread(self._rows.save, request)
        # Of two who press at once, the second is told of the first. A form waits for nobody.
        async with asyncio.Lock() if "_form" in request.kind else self._acting[project]:
            found = await load_incident(call, incident_id)
            return await ACTIONS[request.kind](Action(call, bot, request, *found, tried_at))

    def _incident_of(self, request: SlackRequest) -> str:
        """By the message that Wakeline posted, and not by anything that a payload claims."""
        control = self._deps.control
        head = control.slack_threads.head_of(Thread(request.channel, request.thread))
        firing = head and control.firings.get(head.dispatch_id)
        if incident := (head and head.incident) or (firing and firing.incident):
            return incident
        raise NotFound("this is not the thread of an incident that Wakeline still knows")

    async def _send(self, request: SlackRequest, answer: Answer) -> None:
        deps = self._deps
        try:
            bot = setup_of(deps.settings, deps.catalog_manager.current).bot(deps.http)
            await _post(bot, request, answer)
        except RemoteError as error:
            if error.transient and deps.clock.now() - request.at < _ANSWERED_WITHIN:
                raise
            log.warning("an answer in Slack was not posted: %s", error)
        request.answer = None
        await self._store(request)

    async def _store(self, request: SlackRequest) -> None:
        is_open = request.answer or request.run_id
        await asyncio.to_thread(self._rows.save if is_open else self._rows.finish, request)


def _may_pass(error: WakelineError) -> bool:
    return isinstance(error, Unavailable) or (isinstance(error, RemoteError) and error.transient)


def _answer_of(run: Run) -> Answer:
    text = f"{run.agent}: {run.finding.text}" if run.finding else f"{run.agent} {run.setback}"
    return Answer(text, is_public=True)


async def _post(bot: Bot, request: SlackRequest, answer: Answer) -> None:
    text = redact(answer.text)
    message = blocks.message(text, [blocks.section(text)])
    if answer.is_public:
        await bot.post(request.channel, request.thread, message)
    else:
        # Slack shows a private reply only in a thread that already has one.
        thread = request.thread if request.kind == "question" else None
        await bot.post_privately(request.channel, thread, request.user, message)
