"""Slack's own client, with its requests sent through Wakeline's guarded one."""

import asyncio
from typing import Any

import msgspec
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from wakeline.delivery.slack.messages import Message
from wakeline.model.errors import RemoteError
from wakeline.model.secrets import scrub
from wakeline.model.values import one_line
from wakeline.net.client import Http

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


class Bot(WebClient):
    def __init__(self, http: Http, api_url: str, token: str) -> None:
        super().__init__(token, api_url, retry_handlers=[])
        self._http = http
        self._secrets = [token]
        self._loop = asyncio.get_running_loop()

    def post(self, channel: str, thread_ts: str | None, message: Message) -> tuple[str, str]:
        """The channel's id and the message's `ts`. Raises RemoteError. Blocks, so use a thread."""
        try:
            reply = self.chat_postMessage(channel=channel, thread_ts=thread_ts, **message)
        except SlackApiError as error:
            code = one_line(scrub(str(error.response.get("error")), self._secrets), 80)
            kind = ThreadIsGone if thread_ts and code in _THREAD_IS_GONE else RemoteError
            text = "; ".join(filter(None, (f"Slack says {code}", _ADVICE.get(code))))
            raise kind(text, transient=code in _TRANSIENT, status=200) from None
        return str(reply.get("channel", channel)), str(reply["ts"])

    def _perform_urllib_http_request(self, *, url: str, args: dict[str, Any]) -> dict[str, Any]:
        """urllib has no deadline or size limit, and would carry the token through a redirect."""
        request = self._http.request(
            "POST",
            url,
            headers=args["headers"],
            body=msgspec.json.encode(args["json"]),
            seconds=_SECONDS,
            max_bytes=_REPLY_BYTES,
            follow_redirects=False,
        )
        reply = asyncio.run_coroutine_threadsafe(request, self._loop).result()
        if error := reply.error(self._secrets):
            raise error
        try:
            msgspec.json.decode(reply.body, type=dict)
        except msgspec.DecodeError:
            excerpt = reply.excerpt(self._secrets)
            raise RemoteError(f"the reply is not Slack's: {excerpt}", transient=True) from None
        return {"status": reply.status, "headers": reply.headers, "body": reply.body.decode()}
