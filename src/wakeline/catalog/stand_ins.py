"""Made-up values for the variables in secrets and URLs, so that a check needs none of them."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress

from wakeline.catalog.variables import secret_references
from wakeline.catalog.yaml_text import YamlText
from wakeline.model.errors import Invalid
from wakeline.model.spec import Location
from wakeline.model.subscribers import MAIL, PAGERDUTY, TEAMS, channel_named_by


def stand_ins(texts: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        with suppress(Invalid):  # the import reports it, with its file
            for name, reference, place in secret_references(YamlText(text).value):
                found.setdefault(name, _stand_in(name, reference, place))
    return found


def _stand_in(name: str, reference: re.Match[str], place: Location) -> str:
    """It has the shape that its field is checked for. Those of two URLs differ."""
    key, before = str(place[-1]), reference.string[: reference.start()]
    channel = channel_named_by(before)
    if channel == PAGERDUTY and before.endswith("://"):
        return hashlib.sha256(name.encode()).hexdigest()[:32]
    if channel == MAIL and "@" not in reference.string:
        return f"{name}@unset.invalid"
    if before and before.lower() != f"{TEAMS}+":
        return "443" if before.endswith(":") else re.sub(r"[\W_]", "", name.lower())
    if key == "dsn":
        return "postgresql://unset.invalid/unset"
    if key.endswith(("url", "_webhook")):
        return f"https://unset.invalid/{name}"
    return "whsec_" + "A" * 32
