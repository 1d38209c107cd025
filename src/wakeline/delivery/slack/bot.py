"""Slack's Web API, through the guarded client. Every call raises only RemoteError."""

from typing import TypeVar
from urllib.parse import urlencode

import msgspec

from wakeline.delivery.slack.blocks import Block, Message
from wakeline.model.errors import RemoteError
from wakeline.model.secrets import scrub
from wakeline.model.values import one_line
from wakeline.net.client import Http
from wakeline.store.control.slack import Thread

T = TypeVar("T")

_SECONDS = 10
_REPLY_BYTES = 2**20
# Slack reports a failure in a reply with the status 200.
_TRANSIENT = {
    *("ratelimited", "rate_limited", "service_unavailable"),
    *("internal_error", "fatal_error", "request_timeout"),
}
_BAD_TOKEN = ("invalid_auth", "token_revoked", "token_expired", "account_inactive")
_ADVICE = {
    "not_in_channel": "invite the app to the channel with /invite",
    "channel_not_found": "check the channel's id, and invite the app if the channel is private",
    "is_archived": "the channel is archived",
    "missing_scope": "give the app the scope {needed}, and install it again",
    "expired_trigger_id": "the form was too late for Slack, so press the button again",
    "no_such_subteam": "check the ids of the user groups among the responders",
    **dict.fromkeys(_BAD_TOKEN, "set the app's current {token}"),
}


class BadToken(RemoteError):
    pass


class ThreadIsGone(RemoteError):
    pass


class UnknownUser(RemoteError):
    pass


_ERRORS: dict[str, type[RemoteError]] = {
    **dict.fromkeys(_BAD_TOKEN, BadToken),
    **dict.fromkeys(("thread_not_found", "cannot_reply_to_message"), ThreadIsGone),
    **dict.fromkeys(("user_not_found", "user_not_visible"), UnknownUser),
}


class Workspace(msgspec.Struct):
    team_id: str
    enterprise_id: str | None = None  # of the organisation, on Enterprise Grid


class _Membership(msgspec.Struct):
    enterprise_id: str | None = None


class User(msgspec.Struct):
    team_id: str | None = None
    enterprise_user: _Membership | None = None
    name: str | None = None
    real_name: str | None = None
    deleted: bool = False
    is_stranger: bool = False
    is_restricted: bool = False  # a guest
    is_ultra_restricted: bool = False  # a guest of one channel


class _Answer(msgspec.Struct):
    ok: bool
    error: str | None = None
    needed: str = "chat:write"


class _Posted(msgspec.Struct):
    ts: str
    channel: str | None = None


class _Found(msgspec.Struct):
    user: User


class _Members(msgspec.Struct):
    users: list[str]


class _Opened(msgspec.Struct):
    url: str


class Bot:
    def __init__(self, http: Http, api_url: str, token: str) -> None:
        self._http = http
        self._api_url = api_url.rstrip("/")
        self._token = token

    async def post(self, channel: str, thread_ts: str | None, message: Message) -> Thread:
        """Returns where the message is."""
        sent = message | _place(channel, thread_ts)
        posted = await self._call("chat.postMessage", sent, _Posted)
        return Thread(posted.channel or channel, posted.ts)

    async def post_privately(
        self, channel: str, thread_ts: str | None, user: str, message: Message
    ) -> None:
        sent = _content(message) | _place(channel, thread_ts) | {"user": user}
        await self._call("chat.postEphemeral", sent, _Answer)

    async def update(self, thread: Thread, message: Message) -> None:
        sent = _content(message) | {"channel": thread.channel_id, "ts": thread.ts}
        await self._call("chat.update", sent, _Answer)

    async def open_form(self, trigger_id: str, view: Block) -> None:
        await self._call("views.open", {"trigger_id": trigger_id, "view": view}, _Answer)

    async def workspace(self) -> Workspace:
        return await self._call("auth.test", "", Workspace)

    async def user(self, user: str) -> User:
        return (await self._call("users.info", urlencode({"user": user}), _Found)).user

    async def members(self, group: str) -> list[str]:
        asked = urlencode({"usergroup": group})
        return (await self._call("usergroups.users.list", asked, _Members)).users

    async def socket_url(self) -> str:
        """For the app-level token. The URL holds a ticket, and serves one connection."""
        return (await self._call("apps.connections.open", "", _Opened)).url

    async def _call(self, method: str, arguments: Message | str, answer: type[T]) -> T:
        """Text is sent as a form, as not every method that reads takes JSON."""
        if isinstance(arguments, str):
            kind, body = "application/x-www-form-urlencoded", arguments.encode()
        else:
            kind, body = "application/json; charset=utf-8", msgspec.json.encode(arguments)
        reply = await self._http.request(
            "POST",
            f"{self._api_url}/{method}",
            headers={"Authorization": f"Bearer {self._token}", "Content-Type": kind},
            body=body,
            seconds=_SECONDS,
            max_bytes=_REPLY_BYTES,
            follow_redirects=False,
        )
        if error := reply.error([self._token]):
            raise error
        try:
            if not (outcome := msgspec.json.decode(reply.body, type=_Answer)).ok:
                raise self._refusal(outcome)
            return msgspec.json.decode(reply.body, type=answer)
        except msgspec.DecodeError:
            excerpt = reply.excerpt([self._token])
            raise RemoteError(f"the reply is not Slack's: {excerpt}", transient=True) from None

    def _refusal(self, answer: _Answer) -> RemoteError:
        code, needed = (
            one_line(scrub(text, [self._token]), 80)
            for text in (answer.error or "nothing of why it failed", answer.needed)
        )
        token = "app-level token" if self._token.startswith("xapp-") else "bot token"
        advice = _ADVICE.get(code, "").format(needed=needed, token=token)
        text = "; ".join(filter(None, (f"Slack says {code}", advice)))
        return _ERRORS.get(code, RemoteError)(text, transient=code in _TRANSIENT, status=200)


def _place(channel: str, thread_ts: str | None) -> Message:
    return {"channel": channel} | ({"thread_ts": thread_ts} if thread_ts else {})


def _content(message: Message) -> Message:
    """Only a new, public message takes the other arguments."""
    return {name: message[name] for name in ("text", "blocks", "parse")}
