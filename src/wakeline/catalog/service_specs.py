"""A service as the user declares it."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from wakeline.model.errors import Invalid
from wakeline.model.services import Declared
from wakeline.model.spec import REPORTED, Spec, Title, listed

_WEB_ADDRESS = re.compile(r"https?://[^\s/?#@<>]+(?:[/?#][^\s<>]*)?", re.IGNORECASE)


def _checked_link(text: str) -> str:
    link = text.strip()
    if len(link) > 2000 or not link.isprintable() or not _WEB_ADDRESS.fullmatch(link):
        raise Invalid(
            "must be an http or https URL with no space or password in it, "
            "such as https://wiki.example.com/checkout"
        )
    return link


Titles = Annotated[
    list[Title],
    Field(max_length=200),
    BeforeValidator(listed),
    AfterValidator(lambda names: list(dict.fromkeys(names))),
]


class ServiceSpec(Spec):
    model_config = ConfigDict(extra="forbid")
    ignored_keys = (
        *(*REPORTED, "kind", "state", "names", "calls", "called_by", "last_seen", "declared"),
        *("open_incidents", "traffic", "changes", "incidents"),
    )

    name: Title = Field(description="Unique in its project. It need not send any event.")
    project: str | None = Field(None, description="A project's name or id; Default if unset.")
    aliases: Titles = Field(
        [], description="Other keys that stand for it, such as a job, a repository or an address."
    )
    depends_on: Titles = Field([], description="What it calls, beside what its events show.")
    owner: Title | None = Field(None, description="Who looks after it, such as a team.")
    runbook: Annotated[str, AfterValidator(_checked_link)] | None = Field(
        None, description="The http or https URL of what to do when it fails."
    )

    @model_validator(mode="after")
    def _is_not_its_own_dependency(self) -> Self:
        if own := {self.name, *self.aliases}.intersection(self.depends_on):
            raise Invalid(f"{min(own)!r} is this service itself; remove it", field="depends_on")
        return self

    @property
    def declared(self) -> Declared:
        aliases, depends_on = tuple(self.aliases), tuple(self.depends_on)
        return Declared(self.name, aliases, depends_on, self.owner, self.runbook)
