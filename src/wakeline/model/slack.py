"""How users name a Slack channel, and the bot's token."""

import re
from typing import Annotated

from pydantic import AfterValidator

from wakeline.model.errors import Invalid

SLACK_CHANNELS = "slack://channel/"
NO_TOKEN = "there is no Slack bot token; set WAKELINE_SLACK_BOT_TOKEN"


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


SlackChannelName = Annotated[str, AfterValidator(channel_name)]
BotToken = Annotated[str, AfterValidator(bot_token)]
