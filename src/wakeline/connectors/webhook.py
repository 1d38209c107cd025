"""Any JSON that another system posts."""

import hashlib
import hmac
from typing import Annotated, Literal, Self
from urllib.parse import parse_qsl, unquote_plus

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from wakeline.connectors.base import Push, PushConnector, Record
from wakeline.connectors.items import ItemConfig, ItemReader
from wakeline.model.documents import Document, decode_text, parse_items
from wakeline.model.errors import Invalid
from wakeline.model.paths import getter
from wakeline.model.problems import Problems
from wakeline.model.spec import lower_case
from wakeline.model.values import as_text

_MAX_FORM_FIELDS = 1000


class WebhookConfig(ItemConfig):
    event_type: str = Field("webhook_event", description="The type of every event.")
    key_field: str | None = Field(
        None, description="A field that names the entity, if no primary label does."
    )
    key: str = Field("unknown", description="The entity, if no label or field names one.")
    signature_scheme: (
        Annotated[Literal["github", "hmac_sha256"], BeforeValidator(lower_case)] | None
    ) = Field(None, description="Require a hex HMAC-SHA256 of the body, in place of an API key.")
    signing_secret: SecretStr | None = Field(None, description="The key of the HMAC.")
    signature_header: str = Field(
        "X-Signature", description="Where the `hmac_sha256` scheme finds the signature."
    )

    @model_validator(mode="after")
    def _scheme_and_secret_go_together(self) -> Self:
        if self.signature_scheme and not self.signing_secret:
            raise Invalid("is required with a signature_scheme", field="signing_secret")
        if self.signing_secret and not self.signature_scheme:
            raise Invalid(
                'is required with a signing_secret; to stop checking, set the secret to ""',
                field="signature_scheme",
            )
        return self


class Webhook(PushConnector[WebhookConfig]):
    title = "Webhook"
    description = "Stores each JSON object that is posted to the source's ingest URL."
    config_model = WebhookConfig
    setup = """\
Post a JSON object, an array of them, or one on each line. With auth on, add the header
`Authorization: Bearer KEY`, with a key that has the ingest scope.

```sh
curl {ingest_url} -d '{"service": "checkout", "value": 1}'
```
"""

    def __init__(self, source: str, config: WebhookConfig) -> None:
        super().__init__(source, config)
        self._reader = ItemReader(config)
        self._key = getter(config.key_field) if config.key_field else None

    @property
    def is_signed(self) -> bool:
        return self.config.signature_scheme is not None

    def has_valid_signature(self, push: Push) -> bool:
        config = self.config
        if config.signing_secret is None:
            return False
        is_github = config.signature_scheme == "github"
        header = "x-hub-signature-256" if is_github else config.signature_header.lower()
        given = push.headers.get(header, "").strip().lower().removeprefix("sha256=")
        secret = config.signing_secret.get_secret_value().encode()
        expected = hmac.new(secret, push.wire_body, hashlib.sha256).hexdigest()
        return hmac.compare_digest(given.encode(), expected.encode())

    def records(self, push: Push, problems: Problems) -> list[Record]:
        return [
            self._reader.record(item, self._key_of(item), problems) for item in posted_items(push)
        ]

    def _key_of(self, item: Document) -> str:
        key = self._key(item.value) if self._key else None
        return self.config.key if key in (None, "") else as_text(key)


def posted_items(push: Push) -> list[Document]:
    """The objects in a body of JSON, NDJSON or form fields."""
    text = decode_text(push.body)
    is_form = "x-www-form-urlencoded" in push.headers.get("content-type", "").lower()
    # `curl -d` calls everything a form, so JSON is known by its first character.
    if not is_form or text.lstrip()[:1] in ("", "{", "["):
        return parse_items(text)
    try:
        if text[:3].upper() in ("%7B", "%5B"):
            return parse_items(unquote_plus(text.rstrip().removesuffix("="), errors="strict"))
        pairs = parse_qsl(
            text.strip(), True, True, errors="strict", max_num_fields=_MAX_FORM_FIELDS
        )
    except Invalid:
        raise
    except ValueError as error:
        raise Invalid(f"the body is neither JSON nor a valid form: {str(error)[:100]}") from None
    fields: dict[str, list[str]] = {}
    for name, value in pairs:
        fields.setdefault(name, []).append(value)
    if len(pairs) == 1 and pairs[0][0] == "payload":
        return parse_items(pairs[0][1])
    return [Document.of({name: v[0] if len(v) == 1 else v for name, v in fields.items()})]
