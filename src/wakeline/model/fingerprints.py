"""The evidence by which one incident can be told from another, and when two look alike."""

import re
from functools import lru_cache

import msgspec

DEPLOY = "deploy"

_VARYING = re.compile(r"\b[0-9a-f]*\d[0-9a-f]*(?:-[0-9a-f]{4,})*\b|\d+", re.IGNORECASE)
_LINE_NUMBER = re.compile(r":\d+")
_COMPARED = ("origin", "environment", "message", "place", "query", "label", "change")


class Fingerprint(msgspec.Struct, frozen=True, omit_defaults=True):
    """Each part is safe to show, and empty if it is not known."""

    origin: str
    environment: str = ""
    exception: str = ""  # its type
    message: str = ""
    place: str = ""  # in the code
    symptom: str = ""  # without an exception: a line, an alert's name, or a few words
    is_specific: bool = False  # the symptom says more than "slow" or "failing"
    operation: str = ""
    query: str = ""
    label: str = ""  # that sets the bad events apart
    change_kind: str = ""  # such as deploy, flag or lock
    change: str = ""

    @property
    def key(self) -> str:
        """Equal for any two that can be alike."""
        return self.exception or f"{self.origin} {_shape(self.symptom)}"

    @property
    def says_enough(self) -> bool:
        return is_alike(self, self)


def is_alike(one: Fingerprint, other: Fingerprint) -> bool:
    """A service fails in many ways, so being slow or failing in the same one is not enough."""
    if one.key != other.key:
        return False
    if one.exception:
        matches = [
            one.origin == other.origin,
            *(
                _shape(own) == _shape(theirs)
                for own, theirs in ((one.message, other.message), (one.place, other.place))
                if own and theirs
            ),
        ]
        return all(matches) or sum(matches) >= 2
    is_same_kind = _same(one.change_kind, other.change_kind)
    is_same_change = (
        _same(one.operation, other.operation)  # no two deploys have the same name
        if one.change_kind == DEPLOY
        else _same(_shape(one.change), _shape(other.change))
    )
    return (
        (one.is_specific and other.is_specific)
        or _same(_shape(one.query), _shape(other.query))
        or _same(one.label, other.label)
        or (is_same_kind and is_same_change)
    )


def differences(then: Fingerprint, now: Fingerprint) -> list[tuple[str, str, str]]:
    """Each part that differs, with both its values. A line's number moves with any edit."""
    parts = ((name, getattr(then, name), getattr(now, name)) for name in _COMPARED)
    return [
        (name, old, new)
        for name, old, new in parts
        if (
            _LINE_NUMBER.sub("", old) != _LINE_NUMBER.sub("", new)
            if name == "place"
            else old != new
        )
        and (name != "environment" or (old and new))
    ]


def _same(one: str, other: str) -> bool:
    return bool(one) and one == other


@lru_cache(maxsize=1024)
def _shape(text: str) -> str:
    return _VARYING.sub("#", text)
