"""Reading what Slack sends. Only its ids and a person's own words are taken from it."""

import re
from typing import Any

import msgspec

from wakeline.model.durations import Micros
from wakeline.model.redaction import redact
from wakeline.model.slack_requests import Button, Form, SlackRequest

_LONGEST_QUESTION = 4000
_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_LEADING_MENTION = re.compile(r"^\s*<@[^<>]*>[\s:,]*")


class _Named(msgspec.Struct):
    id: str


class _Action(msgspec.Struct):
    action_id: Button
    action_ts: str


class _Container(msgspec.Struct):
    channel_id: str
    message_ts: str


class _Press(msgspec.Struct, tag="block_actions"):
    user: _Named
    container: _Container
    actions: tuple[_Action]
    trigger_id: str = ""


class _Option(msgspec.Struct):
    value: str


class _Input(msgspec.Struct):
    value: str | None = None
    selected_option: _Option | None = None

    @property
    def text(self) -> str:
        return self.selected_option.value if self.selected_option else redact(self.value or "")


class _State(msgspec.Struct):
    values: dict[str, dict[str, _Input]]  # by block, and by element


class _View(msgspec.Struct):
    id: str
    callback_id: Form
    private_metadata: str
    state: _State


class _Submission(msgspec.Struct, tag="view_submission"):
    user: _Named
    view: _View


class _Mention(msgspec.Struct, tag="app_mention"):
    user: str
    channel: str
    ts: str
    text: str = ""
    thread_ts: str = ""
    bot_id: str | None = None


class _Event(msgspec.Struct, tag="event_callback"):
    event: _Mention


def request_in(payload: dict[str, Any], now: Micros) -> SlackRequest | None:
    """None for what is not for this app. Ids leave out the envelope, which a retry changes."""
    try:
        sent: _Press | _Submission | _Event = msgspec.convert(
            payload, _Press | _Submission | _Event
        )
    except msgspec.ValidationError:
        return None
    match sent:
        case _Press(_Named(user), _Container(channel, ts), (action,), trigger_id):
            name = f"press {channel} {action.action_ts} {user} {action.action_id}"
            values = {"trigger_id": trigger_id}
            return SlackRequest(name, now, action.action_id, user, channel, ts, values)
        case _Submission(_Named(user), view):
            channel, _, ts = view.private_metadata.partition(" ")
            blocks = view.state.values.values()
            values = {name: one.text for block in blocks for name, one in block.items()}
            return SlackRequest(f"form {view.id}", now, view.callback_id, user, channel, ts, values)
        case _Event(_Mention(user, channel, ts, text, thread, bot_id=None)):
            values = {"text": redact(_as_typed(text))[:_LONGEST_QUESTION]}
            return SlackRequest(
                f"mention {channel} {ts}", now, "question", user, channel, thread, values
            )
    return None


def _as_typed(text: str) -> str:
    text = _MARKUP.sub(lambda link: link[2] or link[1], _LEADING_MENTION.sub("", text))
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()
