"""A stand-in for Slack on loopback: its Web API, its Socket Mode, and people who press and type.

It grants the scopes of the shipped manifest, and checks blocks and forms with the SDK's models.
"""

import json
import uuid
from collections import defaultdict
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path

from aiohttp import web
from slack_sdk.models.blocks import Block
from slack_sdk.models.views import View

from tests.support.server import eventually

BOT, APP = "xoxb-0000-made-up-for-tests", "xapp-1-made-up-for-tests"
TEAM, CHANNEL, TICKET = "T0HOME", "C0OPS", "ticket-of-the-socket"
ADA, BEN, STRANGER, ON_CALL = "U0ADA", "U0BEN", "U0EVE", "S0ONCALL"
MANIFEST = json.loads((Path(__file__).parents[2] / "deploy/slack/manifest.json").read_text())
# From Slack's reference. `connections:write` is a scope of the app-level token.
SCOPES = {
    **dict.fromkeys(("chat.postMessage", "chat.postEphemeral", "chat.update"), "chat:write"),
    **dict.fromkeys(("auth.test", "views.open", "apps.connections.open")),
    "users.info": "users:read",
    "usergroups.users.list": "usergroups:read",
    "app_mention": "app_mentions:read",
}


def text_of(message):
    return "\n".join(block["text"]["text"] for block in message["blocks"] if "text" in block)


def buttons_of(message):
    rows = (block["elements"] for block in message["blocks"] if block["type"] == "actions")
    return {one["text"]["text"]: one for row in rows for one in row}


class Slack:
    def __init__(self):
        self.calls = defaultdict(list)  # each method's arguments
        self.failures = defaultdict(list)  # for each method's next calls: errors, or responses
        self.messages = {}  # by ts, as they are now
        self.sockets = []  # the open ones
        self.acknowledged = []
        self.users = {
            ADA: {"team_id": TEAM, "name": "ada", "real_name": "Ada Lovelace"},
            BEN: {"team_id": TEAM, "name": "ben", "real_name": "Ben"},
            STRANGER: {"team_id": TEAM, "name": "eve"},
        }
        self.groups = {ON_CALL: [BEN]}
        self._numbers = count(1)

    @property
    def heads(self):
        return [one for one in self.messages.values() if "thread_ts" not in one]

    @property
    def replies(self):
        return [text_of(one) for one in self.messages.values() if "thread_ts" in one]

    def told(self, user):
        """The private lines."""
        return [text_of(one) for one in self.calls["chat.postEphemeral"] if one["user"] == user]

    def press_of(self, label, user, message=None):
        message = message or self.heads[0]
        return {
            "type": "block_actions",
            "user": {"id": user, "username": "someone", "team_id": TEAM},
            "team": {"id": TEAM},
            "container": {"type": "message", "message_ts": message["ts"], "channel_id": CHANNEL},
            "channel": {"id": CHANNEL},
            "trigger_id": uuid.uuid4().hex,
            "actions": [buttons_of(message)[label] | {"action_ts": self._ts()}],
        }

    async def press(self, label, user=ADA, message=None):
        await self.send(self.press_of(label, user, message))

    async def open_form(self, label, user=ADA):
        forms = self.calls["views.open"]
        before = len(forms)
        await self.press(label, user)
        return (await eventually(lambda: forms[before:]))[0]["view"]

    def submission_of(self, form, user=ADA, **given):
        """A choice is given by its label."""
        values = {}
        for element in (block["element"] for block in form["blocks"] if "element" in block):
            value, state = given.get(element["action_id"]), {"type": element["type"]}
            if options := {one["text"]["text"]: one for one in element.get("options", ())}:
                state["selected_option"] = options[value] if value else element["initial_option"]
            else:
                state["value"] = value
            values[self._ts()] = {element["action_id"]: state}
        view = form | {"id": f"V{next(self._numbers)}", "state": {"values": values}}
        return {"type": "view_submission", "user": {"id": user, "team_id": TEAM}, "view": view}

    def mention_of(self, text, user=ADA, **fields):
        event = {"type": "app_mention", "user": user, "channel": CHANNEL, "ts": self._ts()}
        event |= {"text": f"<@U0BOT> {text}", "thread_ts": self.heads[0]["ts"], **fields}
        return {"type": "event_callback", "event_id": uuid.uuid4().hex, "event": event}

    async def send(self, payload, *, wait=True):
        """In a new envelope each time. Returns its id, by default once it is acknowledged."""
        kind = "events_api" if "event" in payload else "interactive"
        envelope = {"envelope_id": uuid.uuid4().hex, "type": kind, "payload": payload}
        await eventually(lambda: self.sockets)
        await self.sockets[-1][0].send_json(envelope)
        await eventually(lambda: not wait or envelope["envelope_id"] in self.acknowledged)
        return envelope["envelope_id"]

    def drop(self):
        """With no closing handshake."""
        self.sockets.pop()[1].abort()

    async def disconnect(self, reason):
        await self.sockets[-1][0].send_json({"type": "disconnect", "reason": reason})

    async def _socket(self, request):
        if self.failures["socket"]:
            return self.failures["socket"].pop(0)
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": len(self.sockets) + 1})
        self.sockets.append((socket, request.transport))
        async for message in socket:
            self.acknowledged.append(message.json()["envelope_id"])
        self.sockets = [one for one in self.sockets if one[0] is not socket]
        return socket

    async def _api(self, request):
        method = request.match_info["method"]
        is_json = request.content_type == "application/json"
        arguments = await request.json() if is_json else dict(await request.post())
        token = APP if method == "apps.connections.open" else BOT
        if self.failures[method]:
            answer = self.failures[method].pop(0)
        elif request.headers["Authorization"] != f"Bearer {token}":
            answer = "invalid_auth"
        elif SCOPES[method] not in (None, *MANIFEST["oauth_config"]["scopes"]["bot"]):
            answer = "missing_scope"
        else:
            answer = self._answer(method, arguments)
        self.calls[method].append(arguments)
        if isinstance(answer, web.Response):
            return answer
        failed = isinstance(answer, str)
        return web.json_response({"ok": not failed} | ({"error": answer} if failed else answer))

    def _answer(self, method, arguments):
        for block in arguments.get("blocks", ()):
            Block.parse(block).to_dict()
        match method:
            case "apps.connections.open":
                return {"url": f"{self.url.replace('http', 'ws')}/link?ticket={TICKET}"}
            case "auth.test":
                return {"team_id": TEAM, "user_id": "U0BOT", "enterprise_id": "E0HOME"}
            case "users.info":
                user = self.users.get(arguments["user"])
                return {"user": user} if user else "user_not_found"
            case "usergroups.users.list":
                users = self.groups.get(arguments["usergroup"])
                return "no_such_subteam" if users is None else {"users": users}
            case "views.open":
                View(**arguments["view"]).to_dict()
            case "chat.postMessage":
                ts = self._ts()
                self.messages[ts] = arguments | {"ts": ts}
                return {"channel": CHANNEL, "ts": ts}
            case "chat.update":
                if arguments["ts"] not in self.messages:
                    return "message_not_found"
                self.messages[arguments["ts"]] |= arguments
        return {}

    def _ts(self):
        return f"1772618400.{next(self._numbers):06}"


@asynccontextmanager
async def running_slack():
    slack, app = Slack(), web.Application()
    app.add_routes([web.post("/api/{method}", slack._api), web.get("/link", slack._socket)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    slack.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    slack.settings = {
        "slack_api_url": f"{slack.url}/api",
        "slack_bot_token": BOT,
        "slack_app_token": APP,
        "slack_responders": (ADA, ON_CALL),
    }
    try:
        yield slack
    finally:
        await runner.cleanup()
