"""The settings of a GitHub source."""

import re
from typing import Any

from pydantic import Field, SecretStr, field_validator, model_validator

from wakeline.connectors.senders import SignedConfig
from wakeline.model.errors import Invalid
from wakeline.model.secrets import origin_of
from wakeline.net.urls import HttpUrl

_REPO = re.compile(
    r"(?:(?:\w+://)?(?:[^/@]*@)?(?P<host>[\w-]+\.[\w.-]+)(?::\d+)?[/:])?"
    r"(?P<repo>[\w-]+/(?!\.\.?(?:/|$))[\w.-]+?)(?:\.git)?(?:[/?#].*)?",
    re.ASCII,
)
_TOKEN = re.compile(r"gh[a-z]_|github_pat_|[0-9a-f]{40}$")


class GitHubConfig(SignedConfig):
    repo: str | None = Field(
        None, description="A repository to poll, as owner/name or its URL; unset for webhooks only."
    )
    branch: str | None = Field(None, description="The branch to poll; the default one if unset.")
    token: SecretStr | None = Field(
        None, description="A token that can read the repository's contents and pull requests."
    )
    credential: str | None = Field(
        None, description="Accepted from Tares' catalogs; the source then asks for `token`."
    )
    limit: int = Field(20, ge=1, description="How many commits the first poll stores, up to 100.")
    files: bool = Field(True, description="With a token, add each polled commit's changed files.")
    prs: bool = Field(True, description="Also poll for opened, merged and closed pull requests.")
    api_url: HttpUrl = Field(
        "https://api.github.com", description="The API's address, for GitHub Enterprise."
    )

    @model_validator(mode="before")
    @classmethod
    def _shorten_repo(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not isinstance(data.get("repo"), str) or not data["repo"]:
            return data
        match = _REPO.fullmatch(data["repo"].strip()[:1000])
        if not match:
            raise Invalid("must be owner/name, or the repository's URL", field="repo")
        host = (match["host"] or "github.com").lower().removeprefix("www.")
        if host != "github.com" and not data.get("api_url"):
            # Otherwise the token would go to the public GitHub.
            raise Invalid(f"is required for {host}, as in https://{host}/api/v3", field="api_url")
        return data | {"repo": match["repo"]}

    @field_validator("repo")
    @classmethod
    def _is_a_repository(cls, repo: str) -> str:
        if "/" not in repo:
            raise Invalid("must be owner/name, or the repository's URL")
        return repo

    @field_validator("credential")
    @classmethod
    def _is_no_token(cls, name: str) -> str:
        if _TOKEN.match(name.strip()):
            raise Invalid("is a name, and is not kept secret; put the token in `token`")
        return name

    def destination(self) -> str:
        return origin_of(self.api_url)
