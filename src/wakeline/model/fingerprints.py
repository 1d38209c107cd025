"""The evidence by which one incident can be told from another, and when two look alike."""

import re
from functools import lru_cache

import msgspec

DEPLOY, LOCK = "deploy", "lock"
LONGEST_TEXT = 500
_LONGEST_SHAPE = LONGEST_TEXT // 2  # so that where a long text was cut makes no difference
_LINES_MOVED = 25  # by edits, in a file whose frames name no function

_VARYING = re.compile(
    r"""(?ix)
    (?: (?<![a-z]) (?:id|user(?:name)?|customer|tenant|hostname|pod) | (?-i:(?<=[a-z])I[dD]) )
        "?[=:]"? [^\s",]+
    | (?<![\w.+-]) [\w.+-]++ @ [\w.-]+
    | \b (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun) \b
    | (?<![a-z\d]) [a-z]*+ \d [\w-]*
    """
)
_RUNS = re.compile(r"#(?:[ :.,/+]+#)+")  # as of a time, which may leave out its fraction
_CODE = re.compile(r"(?i)(?:status|code|http|errno)\W{1,3}(\d{1,4})\b")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
# These have the same words wherever the mistake is.
_OF_ANY_BUG = re.compile(
    r"(?i)^(?:Type|Attribute|Index|Key|Assertion|NoMethod)Error|Null|nil pointer|undefined|unwrap"
    r"|out ?of ?(?:range|bounds)|by ?zero"
)
_LINE_NUMBER = re.compile(r":(\d+)")
_COMPARED = ("origin", "environment", "message", "place", "operation", "query", "label", "change")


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
    if one.key != other.key or _codes_differ(one, other):
        return False
    if one.exception:
        return _is_same_exception(one, other)
    return (
        (one.is_specific and other.is_specific)
        or _same(_shape(one.query), _shape(other.query))
        or _same(one.label, other.label)
        or (_same(one.change_kind, other.change_kind) and _is_same_change(one, other))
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
        and (name not in ("environment", "operation") or (old and new))
    ]


def _codes_differ(one: Fingerprint, other: Fingerprint) -> bool:
    """A 401 and a 429 are two faults, though only a number tells them apart."""
    own, theirs = (_CODE.findall(each.message or each.symptom)[:1] for each in (one, other))
    return bool(own and theirs) and own != theirs


def _is_same_exception(one: Fingerprint, other: Fingerprint) -> bool:
    is_same_origin = one.origin == other.origin
    is_same_place = _is_same_place(one.place, other.place)
    is_same_message = _same(_shape(one.message), _shape(other.message))
    if one.message and other.message and not is_same_message:
        return is_same_origin and is_same_place and _differ_in_a_value(one.message, other.message)
    if one.place and other.place and not is_same_place:
        # What runs out, such as a pool, fails whichever code asks for it first.
        is_a_bug = _OF_ANY_BUG.search(f"{one.exception} {one.message}")
        return is_same_origin and is_same_message and not is_a_bug
    return is_same_origin or (is_same_place and is_same_message)


def _is_same_place(one: str, other: str) -> bool:
    if not _same(_shape(one), _shape(other)):
        return False
    lines = [int(found[1]) for place in (one, other) if (found := _LINE_NUMBER.search(place))]
    return "(" in one or not lines or max(lines) - min(lines) <= _LINES_MOVED


def _differ_in_a_value(one: str, other: str) -> bool:
    """Only in what they quote, or in one word of a sentence."""
    own, theirs = (_QUOTED.sub("#", _shape(text)).split() for text in (one, other))
    unequal = sum(a != b for a, b in zip(own, theirs, strict=False))
    return len(own) == len(theirs) and unequal <= (len(own) > 3)


def _is_same_change(one: Fingerprint, other: Fingerprint) -> bool:
    """No two deploys have the same name, so they go by the operation that they broke."""
    is_same_operation = _same(one.operation, other.operation)
    if one.change_kind == DEPLOY:
        return is_same_operation
    if not _same(_shape(one.change), _shape(other.change)):
        return False
    return one.change == other.change or one.change_kind == LOCK or is_same_operation


def _same(one: str, other: str) -> bool:
    return bool(one) and one == other


@lru_cache(maxsize=1024)
def _shape(text: str) -> str:
    """Without what differs between two lines of one fault: numbers, times, ids and users."""
    return _RUNS.sub("#", _VARYING.sub("#", text))[:_LONGEST_SHAPE]
