"""How users name a Slack channel, the app's tokens, and the people who may act."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from wakeline.model.errors import Invalid
from wakeline.model.redaction import redact

SLACK_CHANNELS = "slack://channel/"
NO_TOKEN = "there is no Slack bot token; set WAKELINE_SLACK_BOT_TOKEN"
_MOST_RESPONDERS = 500
_MOST_GROUPS = 10  # each is looked up once a minute, and Slack allows 20 such calls


def channel_name(text: str) -> str:
    """An id, or a name without its `#`."""
    name = text.strip().removeprefix("#")
    if not re.fullmatch(r"[\w.-]{1,80}", name):
        raise Invalid("must name a Slack channel, best by its id, such as C0123456789")
    return name


def channel_of(url: str) -> str:
    if not url.strip().lower().startswith(SLACK_CHANNELS):
        raise Invalid(f"must look like {SLACK_CHANNELS}C0123456789")
    return channel_name(url.strip()[len(SLACK_CHANNELS) :].removesuffix("/"))


def bot_token(text: str) -> str:
    if not re.fullmatch(r"xox[\w.-]{8,500}", text.strip(), re.ASCII):
        raise Invalid("must be a Slack app's Bot User OAuth Token, which starts with xoxb-")
    return text.strip()


def app_token(text: str) -> str:
    if not re.fullmatch(r"xapp-[\w.-]{8,500}", text.strip(), re.ASCII):
        raise Invalid("must be a Slack app's App-Level Token, which starts with xapp-")
    return text.strip()


def is_group(slack_id: str) -> bool:
    return slack_id.startswith("S")


def responder_ids(given: object) -> list[str]:
    """From a list, or from one text with commas or spaces."""
    text = " ".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    words = re.findall(r"[^\s,;\ufeff]+", text)
    for word in words:
        # A name such as "samantha" has no digit.
        if not re.fullmatch(r"[UWS](?=.*\d)[A-Z\d]{2,20}", word.upper(), re.ASCII):
            raise Invalid(
                f"{redact(word)[:40]!r} is not the id of a Slack member, such as U0123456789, or "
                "of a user group, such as S0123456789; copy it from the profile's ⋮ menu"
            )
    ids = list(dict.fromkeys(word.upper() for word in words))
    if len(ids) > _MOST_RESPONDERS or sum(map(is_group, ids)) > _MOST_GROUPS:
        raise Invalid(f"takes up to {_MOST_RESPONDERS} ids, of which {_MOST_GROUPS} may be groups")
    return ids


SlackChannelName = Annotated[str, AfterValidator(channel_name)]
BotToken = Annotated[str, AfterValidator(bot_token)]
AppToken = Annotated[str, AfterValidator(app_token)]
Responders = Annotated[list[str], BeforeValidator(responder_ids)]
