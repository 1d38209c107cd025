"""The settings of an http_poll source."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from wakeline.connectors.items import ItemConfig
from wakeline.model.documents import parse_document
from wakeline.model.errors import Invalid
from wakeline.model.spec import lower_case
from wakeline.model.values import as_text
from wakeline.net.urls import HttpUrl, origin, parse_url

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


def _header_name(name: str) -> str:
    if not _HEADER_NAME.fullmatch(name.strip()):
        raise Invalid("a header's name is one word such as X-API-Key, with no colon or value")
    return name.strip()


def _header_value(value: str) -> str:
    if not value.strip().replace("\t", " ").isprintable():
        raise Invalid("must be one line, without control or invisible characters")
    return value.strip()


def _spelled(value: object) -> str:
    """YAML makes a boolean of `true` and a date of `2022-11-28`; a header wants them as typed."""
    return as_text(value) if isinstance(value, bool) else str(value)


def _json_object(value: object) -> dict[Any, Any]:
    """A mapping, which a form sends as JSON text."""
    if isinstance(value, str):
        value = parse_document(value.removeprefix("\ufeff").strip() or "{}").value
    if not isinstance(value, dict):
        raise Invalid('must be a mapping, or a JSON object such as {"name": "value"}')
    return value


def _upper_case(value: object) -> object:
    return value.strip().upper() if isinstance(value, str) else value


class HttpPollConfig(ItemConfig):
    url: HttpUrl = Field(description="The http or https endpoint to call.")
    method: Annotated[Literal["GET", "POST"], BeforeValidator(_upper_case)] = Field(
        "GET", description="GET or POST."
    )
    body: Annotated[dict[str, Any] | None, BeforeValidator(_json_object)] = Field(
        None, description="A JSON object that is sent when the method is POST."
    )
    headers: dict[str, str] = Field(
        {}, description="Extra request headers; a secret belongs in `credential`."
    )
    credential: SecretStr | None = Field(
        None, description="The whole value of the credential header, such as `Bearer abc123`."
    )
    credential_header: Annotated[str, AfterValidator(_header_name)] = Field(
        "Authorization", description="The header that carries the credential."
    )
    payload_key: str | None = Field(
        None,
        description="Where the reply holds its items, such as `data.items`, if not at the top.",
    )
    event_type: str = Field("api_reading", description="The type of every event.")
    follow_pages: bool = Field(
        True, description="Whether to read the pages after the first, when the API names them."
    )
    next_page_field: str | None = Field(
        None,
        description="The reply's field with the next page's URL or token, in place of a `Link` "
        "header.",
    )
    next_page_param: str | None = Field(
        None,
        description="Where a token goes: a query parameter or, for a POST with a body, a dotted "
        "field of that body.",
    )
    order: Annotated[Literal["auto", "newest_first", "any"], BeforeValidator(lower_case)] = Field(
        "auto",
        description="`newest_first` stops paging at stored items, `any` reads every page, and "
        "`auto` goes by the items' times and ids.",
    )

    @field_validator("headers", mode="before")
    @classmethod
    def _clean_headers(cls, given: object) -> dict[str, str]:
        headers = {}
        for key, value in _json_object(given).items():
            name = _header_name(str(key))
            if isinstance(value, dict | list):
                raise Invalid("must be text", field=name)
            try:
                headers[name] = "" if value is None else _header_value(_spelled(value))
            except Invalid as error:
                raise Invalid(error.message, field=name) from None
        return headers

    @field_validator("credential", mode="before")
    @classmethod
    def _clean_credential(cls, given: object) -> object:
        if isinstance(given, SecretStr):
            given = given.get_secret_value()
        if isinstance(given, str) or type(given) is int:
            return _header_value(str(given)) or None
        raise Invalid("must be text; put it in quotes")

    @model_validator(mode="after")
    def _has_a_token_to_send(self) -> Self:
        if self.next_page_param and not self.next_page_field:
            raise Invalid(
                "needs next_page_field, the field of the reply that holds the token",
                field="next_page_param",
            )
        return self

    def destination(self) -> str:
        return origin(parse_url(self.url))
