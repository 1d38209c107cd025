"""An Adaptive Card, posted to the webhook of a workflow in Microsoft Teams."""

import msgspec

from wakeline.briefing.wording import shortened
from wakeline.catalog.entries import Subscription
from wakeline.delivery.channel import Receipt
from wakeline.delivery.notification import Notification, notification_of
from wakeline.delivery.webhook import post_json
from wakeline.model.errors import Invalid
from wakeline.model.firings import Firing
from wakeline.model.subscribers import TEAMS, teams_webhook
from wakeline.net.client import Http
from wakeline.net.urls import parse_url

# Teams refuses a message of over 28 KB, and the workflow answers 202 all the same.
_TEXT_BYTES = 22_000
_LINE_LENGTH = 1000
_CUT = "… The rest is in Wakeline."

Element = dict[str, object]


class TeamsChannel:
    def __init__(self, http: Http, public_url: str | None) -> None:
        self._http = http
        self._public_url = public_url

    def check(self, url: str) -> str:
        if not url.strip().lower().startswith(f"{TEAMS}+"):
            raise Invalid("must be teams+ and then the workflow's whole URL: teams+https://…")
        webhook = teams_webhook(url)
        parse_url(webhook)
        self._http.guard.check_literal(webhook)
        return f"{TEAMS}+{webhook}"

    async def send(self, subscription: Subscription, firing: Firing) -> Receipt:
        attachment = {
            "contentType": "application/vnd.microsoft.card.adaptive",
            "contentUrl": None,
            "content": _card(notification_of(firing, self._public_url)),
        }
        return await post_json(
            self._http,
            teams_webhook(subscription.url),
            msgspec.json.encode({"type": "message", "attachments": [attachment]}),
            {},
            secrets=subscription.secrets(),
            public_only=subscription.public_only,
        )


def _card(said: Notification) -> Element:
    lines = [_line(said.title, "None", weight="Bolder", size="Medium")]
    for paragraph in (*said.lead, *said.digest):
        texts = filter(str.strip, paragraph.splitlines())
        lines += [_line(text, "None" if index else "Medium") for index, text in enumerate(texts)]
    link = {"type": "Action.OpenUrl", "title": "Open in Wakeline", "url": said.link}
    return {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "msteams": {"width": "Full"},
        "body": _fitted(lines),
        "actions": [link] if said.link else [],
    }


def _line(text: str, spacing: str, **style: str) -> Element:
    """A TextRun takes no Markdown, but would fill in `{{DATE(…)}}`."""
    text = (
        shortened(text, _LINE_LENGTH).replace("{{DATE(", "{ {DATE(").replace("{{TIME(", "{ {TIME(")
    )
    run = {"type": "TextRun", "text": text, **style}
    return {"type": "RichTextBlock", "spacing": spacing, "inlines": [run]}


def _fitted(lines: list[Element]) -> list[Element]:
    """Within the limit in UTF-8, as it is sent, and in UTF-16, as Teams may count it."""
    size = 0
    for index, line in enumerate(lines):
        sent = msgspec.json.encode(line)
        size += max(len(sent), len(sent.decode().encode("utf-16")))
        if size > _TEXT_BYTES:
            return [*lines[:index], _line(_CUT, "Medium")]
    return lines
