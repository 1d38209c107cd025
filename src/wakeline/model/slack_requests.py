"""What a person has asked for in Slack, from its arrival until it is answered."""

from typing import Literal

import msgspec

from wakeline.model.durations import Micros

Button = Literal["acknowledge", "resolve", "silence_form", "feedback_form"]
Form = Literal["silence", "feedback"]


class Answer(msgspec.Struct, frozen=True):
    text: str
    is_public: bool = False  # in the thread, and not only for the person


class SlackRequest(msgspec.Struct):
    id: str  # the same however often Slack sends it
    at: Micros
    kind: Button | Form | Literal["question"]
    user: str
    channel: str
    thread: str  # the `ts` of its first message; empty for a mention outside any thread
    values: dict[str, str] = {}  # a form's fields, a question's `text`, a press's `trigger_id`
    # How far it has come:
    begun_at: Micros | None = None
    run_id: str | None = None  # of a question
    answer: Answer | None = None  # still to be sent
