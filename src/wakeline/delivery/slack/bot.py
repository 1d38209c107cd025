"""Slack's `chat.postMessage`. Its SDK would hold a thread for each call that hangs."""

import msgspec

from wakeline.delivery.slack.messages import Message
from wakeline.model.errors import RemoteError
from wakeline.model.secrets import scrub
from wakeline.model.values import one_line
from wakeline.net.client import Http
from wakeline.store.control.slack import Thread

_SECONDS = 10
_REPLY_BYTES = 2**20
# Slack reports a failure in a reply with the status 200.
_TRANSIENT = {
    *("ratelimited", "rate_limited", "service_unavailable"),
    *("internal_error", "fatal_error", "request_timeout"),
}
_THREAD_IS_GONE = {"thread_not_found", "cannot_reply_to_message"}
_BAD_TOKEN = "set the app's current bot token"
_ADVICE = {
    "not_in_channel": "invite the app to the channel with /invite",
    "channel_not_found": "check the channel's id, and invite the app if the channel is private",
    "is_archived": "the channel is archived",
    "missing_scope": "give the app the scope chat:write, and install it again",
    **dict.fromkeys(("invalid_auth", "token_revoked", "account_inactive"), _BAD_TOKEN),
}


class ThreadIsGone(RemoteError):
    pass


class _Answer(msgspec.Struct):
    ok: bool
    error: str | None = None
    channel: str | None = None
    ts: str | None = None


class Bot:
    def __init__(self, http: Http, api_url: str, token: str) -> None:
        self._http = http
        self._url = f"{api_url.rstrip('/')}/chat.postMessage"
        self._token = token

    async def post(self, channel: str, thread_ts: str | None, message: Message) -> Thread:
        """Returns where the message is. Raises RemoteError."""
        place = {"channel": channel} | ({"thread_ts": thread_ts} if thread_ts else {})
        answer = await self._call(message | place)
        if answer.ok and answer.ts:
            return Thread(answer.channel or channel, answer.ts)
        code = one_line(scrub(answer.error or "nothing of the message", [self._token]), 80)
        kind = ThreadIsGone if thread_ts and code in _THREAD_IS_GONE else RemoteError
        text = "; ".join(filter(None, (f"Slack says {code}", _ADVICE.get(code))))
        raise kind(text, transient=code in _TRANSIENT or answer.ok, status=200)

    async def _call(self, arguments: Message) -> _Answer:
        reply = await self._http.request(
            "POST",
            self._url,
            headers={
                "Authorization": f"Bearer {self._token}",
                "Content-Type": "application/json; charset=utf-8",
            },
            body=msgspec.json.encode(arguments),
            seconds=_SECONDS,
            max_bytes=_REPLY_BYTES,
            follow_redirects=False,
        )
        if error := reply.error([self._token]):
            raise error
        try:
            return msgspec.json.decode(reply.body, type=_Answer)
        except msgspec.DecodeError:
            excerpt = reply.excerpt([self._token])
            raise RemoteError(f"the reply is not Slack's: {excerpt}", transient=True) from None
