"""The forms behind Silence and "Right cause?"."""

import hashlib
from collections.abc import Mapping, Sequence

from wakeline.briefing.wording import listed, safe
from wakeline.delivery.slack.blocks import Block, plain, section
from wakeline.delivery.slack.status import feedback_lines
from wakeline.model.errors import Conflict, Invalid
from wakeline.model.incidents import Alert
from wakeline.model.records import Feedback, NamedSuspect
from wakeline.model.slack_requests import Form, SlackRequest
from wakeline.model.values import counted
from wakeline.operations.incident_silences import LONGEST_REASON
from wakeline.operations.records import FeedbackSpec

DURATIONS = {"30m": "30 minutes", "1h": "1 hour", "4h": "4 hours", "24h": "24 hours"}
_MOST_SUSPECTS = 8  # Slack shows up to 10 choices
_LONGEST_ANSWER = 500
_NONE_OF_THEM, _UNSAID = "none", "unsaid"


def silence_form(press: SlackRequest, members: Sequence[Alert]) -> Block:
    names = listed([one.label for one in members], 10)
    covered = (
        f"No wakes for this incident's {counted(len(members), 'alert')}: {names}. "
        "Any other alert still wakes, also on the same services."
    )
    duration = _choice("duration", "For", DURATIONS, "1h")
    reason = _text("reason", "Why", LONGEST_REASON // 2)
    return _form(press, "silence", "Silence", "Silence", [section(covered), duration, reason])


def feedback_form(
    press: SlackRequest, suspects: Sequence[NamedSuspect], given: Feedback | None
) -> Block:
    suspects = suspects[:_MOST_SUSPECTS]
    lines = [f"{place}. {safe(one.text, 300)}" for place, one in enumerate(suspects, start=1)]
    lines = ["The briefing's suspects:", *lines] if lines else ["The briefing named no suspect."]
    blocks = [section("\n".join([*lines, *feedback_lines(given)]))]
    if suspects:
        choices = {_value(one): safe(one.entity) for one in suspects}
        choices |= {_NONE_OF_THEM: "None of them", _UNSAID: "I only want to give the fix"}
        blocks.append(_choice("suspect", "Which was the cause?", choices))
    blocks.append(_text("cause", "The real cause, in your words", _LONGEST_ANSWER))
    blocks.append(_text("fix", "What fixed it", _LONGEST_ANSWER))
    return _form(press, "feedback", "Right cause?", "Save", blocks)


def feedback_in(values: Mapping[str, str], suspects: Sequence[NamedSuspect]) -> FeedbackSpec:
    choice = values.get("suspect") or _UNSAID
    suspect = next((one.entity for one in suspects if _value(one) == choice), "")
    cause, fix = (values.get(name, "").strip() for name in ("cause", "fix"))
    if not suspect and choice not in (_NONE_OF_THEM, _UNSAID):
        raise Conflict("the suspects have changed since you opened the form; open it again")
    if choice == _UNSAID and cause and suspects:
        raise Invalid("with a cause, choose its suspect or “None of them”")
    if choice == _UNSAID and not (cause or fix):
        raise Invalid("the form had neither a cause nor a fix")
    return FeedbackSpec(suspect=suspect, cause=cause, wrong=choice == _NONE_OF_THEM, fix=fix)


def _value(suspect: NamedSuspect) -> str:
    """A name may be too long for a choice's value, and its place may change meanwhile."""
    return hashlib.blake2b(suspect.entity.encode(errors="replace"), digest_size=8).hexdigest()


def _form(press: SlackRequest, kind: Form, title: str, submit: str, blocks: list[Block]) -> Block:
    return {
        "type": "modal",
        "callback_id": kind,
        "private_metadata": f"{press.channel} {press.thread}",
        "title": plain(title),
        "submit": plain(submit),
        "close": plain("Cancel"),
        "blocks": blocks,
    }


def _choice(name: str, label: str, choices: Mapping[str, str], first: str = "") -> Block:
    options = {value: {"text": plain(text), "value": value} for value, text in choices.items()}
    element: Block = {"type": "radio_buttons", "action_id": name, "options": [*options.values()]}
    element |= {"initial_option": options[first]} if first else {}
    return {"type": "input", "label": plain(label), "element": element}


def _text(name: str, label: str, longest: int) -> Block:
    element = {"type": "plain_text_input", "action_id": name, "max_length": longest}
    return {"type": "input", "label": plain(label), "element": element, "optional": True}
