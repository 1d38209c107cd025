"""Slack's places in the outbox: a subscription, and an agent's own two settings."""

from collections.abc import Callable

from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Agent, Subscription
from wakeline.delivery.channel import Channel, OwnChannel, Receipt
from wakeline.delivery.slack.poster import Poster
from wakeline.model.errors import RemoteError
from wakeline.model.firings import Firing
from wakeline.model.slack import SLACK_CHANNELS, channel_of


class SlackChannel:
    def __init__(self, poster: Poster) -> None:
        self._poster = poster

    def check(self, url: str) -> str:
        return SLACK_CHANNELS + channel_of(url)

    async def send(self, subscription: Subscription, firing: Firing) -> Receipt:
        return await self._poster.to_channel(channel_of(subscription.url), firing)


class AgentsSlack(OwnChannel):
    def __init__(self, poster: Poster, catalog: Callable[[], Catalog]) -> None:
        self._poster = poster
        self._catalog = catalog

    async def send(self, subscription: Subscription, firing: Firing) -> Receipt:
        agent, setting = self._catalog().all(Agent).get(subscription.target), subscription.channel
        if agent and setting == "slack_channel" and agent.spec.slack_channel:
            return await self._poster.to_channel(agent.spec.slack_channel, firing)
        if agent and setting == "slack_webhook" and agent.spec.slack_webhook:
            url = agent.spec.slack_webhook.get_secret_value()
            return await self._poster.to_webhook(url, firing)
        raise RemoteError(f"the agent no longer has a {setting}")


def slack_channels(poster: Poster, catalog: Callable[[], Catalog]) -> dict[str, Channel]:
    own = AgentsSlack(poster, catalog)
    return {"slack": SlackChannel(poster), "slack_channel": own, "slack_webhook": own}
