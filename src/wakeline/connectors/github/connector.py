"""The github connector: webhooks, and with a `repo`, polling as well."""

from collections.abc import AsyncGenerator
from typing import Any

from wakeline.connectors.base import Connector, Page, Poll, PollConnector
from wakeline.connectors.github.config import GitHubConfig
from wakeline.connectors.github.hooks import GitHubHooks
from wakeline.connectors.github.polling import RepositoryPoll
from wakeline.model.durations import MINUTE
from wakeline.model.errors import RemoteError


class GitHub(GitHubHooks, PollConnector[GitHubConfig]):
    @classmethod
    def for_source(cls, source: str, config: GitHubConfig) -> Connector[Any]:
        return cls(source, config) if config.repo else GitHubHooks(source, config)

    def __init__(self, source: str, config: GitHubConfig) -> None:
        super().__init__(source, config)
        # Without a token, GitHub allows 60 requests an hour.
        self.default_poll = MINUTE if config.token else 5 * MINUTE

    def stream(self) -> str:
        config = self.config
        return f"{config.destination()} {config.repo} {config.branch or ''}"

    def poll(self, poll: Poll) -> AsyncGenerator[Page]:
        if self.config.credential and not self.config.token:
            raise RemoteError("Wakeline has no stored GitHub credentials; put the token in `token`")
        return RepositoryPoll(self.config, poll).pages()
