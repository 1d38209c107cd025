"""Grafana's webhook contact point: Alertmanager's body, with values and a signature."""

from pydantic import Field

from wakeline.connectors import conventions as names
from wakeline.connectors.alertmanager import AlertGroupConfig, AlertGroups
from wakeline.connectors.base import Push, Record
from wakeline.connectors.bodies import Fields
from wakeline.connectors.senders import SignedConfig, SigningSender
from wakeline.connectors.signatures import is_signature
from wakeline.model.documents import Document
from wakeline.model.durations import Micros
from wakeline.model.problems import Problems
from wakeline.model.times import parse_time
from wakeline.model.values import as_number


class GrafanaConfig(AlertGroupConfig, SignedConfig):
    signature_header: str = Field(
        "X-Grafana-Alerting-Signature", description="The header that holds the signature."
    )
    timestamp_header: str | None = Field(
        None, description="The contact point's timestamp header, if it signs one against replays."
    )


class Grafana(AlertGroups[GrafanaConfig], SigningSender[GrafanaConfig]):
    title = "Grafana alerts"
    description = "Stores each alert that Grafana sends, when it fires and when it resolves."
    config_model = GrafanaConfig
    own_numbers = (names.FIRING, names.VALUE)
    setup = """\
In Grafana, under Alerting > Contact points, add a Webhook with this URL, and route alerts to it:

```
{ingest_url}
```

With auth on, enable its HMAC signature with this source's `signing_secret`, or set its
Authorization header to Bearer and a key with the ingest scope.

A trigger on `max(firing) > 0` wakes for an alert, and not for its recovery.
"""

    def has_valid_signature(self, push: Push) -> bool:
        config, signed = self.config, push.wire_body
        if config.timestamp_header:
            signed = f"{push.headers.get(config.timestamp_header.lower(), '')}:".encode() + signed
        header = push.headers.get(config.signature_header.lower(), "")
        return is_signature(header, config.signing_secret, signed, self.digest)

    def signed_at(self, push: Push) -> Micros | None:
        name = self.config.timestamp_header
        return parse_time(push.headers.get(name.lower(), ""), name) if name else None

    def alert(self, item: Document, group: Fields, problems: Problems) -> Record:
        record = super().alert(item, group, problems)
        value = _reading(item.value.get("values"))
        if record.numbers and value is not None:
            record.numbers[names.VALUE] = value
        return record


def _reading(values: object) -> float | None:
    """What the rule measured, of the results of its steps. A condition's result is 0 or 1."""
    if not isinstance(values, dict):
        return None
    results = {step: as_number(values[step]) for step in sorted(values)}
    if "prometheus_math" in results:  # a rule that was imported from Prometheus
        return results.get("query")
    *earlier, last = results.values() or [None]
    if earlier and last in (0, 1) and all(len(step) == 1 for step in results):
        return next((one for one in earlier if one is not None), None)  # lettered in order
    known = [one for one in results.values() if one is not None]
    return next((one for one in known if one not in (0, 1)), min(known, default=None))
