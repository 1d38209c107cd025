"""How the Slack app is set up. A variable wins over what is stored."""

from dataclasses import dataclass, field

from wakeline.catalog.catalog import Entries
from wakeline.catalog.entries import SLACK_APP_TOKEN, SLACK_RESPONDERS, AllowList, Credential
from wakeline.delivery.slack.bot import Bot
from wakeline.model.errors import RemoteError
from wakeline.model.settings import Settings
from wakeline.model.slack import NO_TOKEN
from wakeline.net.client import Http


@dataclass(frozen=True)
class Setup:
    api_url: str
    bot_token: str | None = field(repr=False)
    app_token: str | None = field(repr=False)
    responders: tuple[str, ...]

    @property
    def is_interactive(self) -> bool:
        return bool(self.bot_token and self.app_token)

    def bot(self, http: Http) -> Bot:
        if not self.bot_token:
            raise RemoteError(NO_TOKEN, transient=True)
        return Bot(http, self.api_url, self.bot_token)


def setup_of(settings: Settings, catalog: Entries) -> Setup:
    app_token = catalog.all(Credential).get(SLACK_APP_TOKEN)
    responders = catalog.all(AllowList).get(SLACK_RESPONDERS)
    return Setup(
        settings.slack_api_url,
        settings.slack_bot_token or catalog.slack_token,
        settings.slack_app_token or (app_token.value if app_token else None),
        settings.slack_responders or tuple(responders.ids if responders else ()),
    )
