"""Whether two origins are one outage. Being close in time, or on the map, is not enough."""

import re
from enum import Enum, auto

from wakeline.model.durations import MINUTE, SECOND, Micros
from wakeline.model.outlines import Origin
from wakeline.model.services import Service

SAME_SERVICE_WITHIN = 15 * MINUTE  # of the incident's start
QUIET_FOR = MINUTE  # after its alerts have all been clear this long, an incident draws no others
_TOGETHER = 30 * SECOND
# Errors that only pass on another's, and those that a slow callee brings about in its callers.
_PASSED_ON = re.compile(r"^$|\b5\d\d\b|HTTPError|bad gateway|upstream", re.IGNORECASE)
_EXHAUSTED = re.compile(
    r"time[d ]*out|deadline|pool|too many|exhaust|refused|reset|unavailable|circuit|queue|cancel",
    re.IGNORECASE,
)


class Relation(Enum):
    SAME = auto()
    EFFECT = auto()  # the new one lies on the known one's failing path
    CAUSE = auto()  # or the other way round


def relation(
    known: Origin, new: Origin, age: Micros, *, is_quiet: bool, is_first: bool
) -> Relation | None:
    """`age` and `is_quiet` are of the incident, whose first origin the known one may be."""
    if not Service(known.service, known.env).is_beside(Service(new.service, new.env)):
        return None
    are_traced = known.evidence == new.evidence == "traces"
    if are_traced and (is_quiet or new.since > known.last + _TOGETHER):
        return Relation.SAME if is_first and _is_relapse(known, new) else None
    if are_traced and known.service == new.service:
        return Relation.SAME if _is_same_fault(known, new) else None
    # An alert that has stood for an hour says nothing of what has just begun.
    is_confirmed = "alert" not in (known.evidence, new.evidence) or (
        known.victims and new.evidence == "text"
    )
    if not are_traced and (is_quiet or (age > SAME_SERVICE_WITHIN and not is_confirmed)):
        return None
    # An exporter's alert and a client's span have different names for one database.
    is_alias = {known.evidence, new.evidence} == {"alert", "traces"} and not set(
        known.aliases
    ).isdisjoint(new.aliases)
    if is_alias or (known.service and known.service == new.service):
        return Relation.SAME
    if _is_effect(new, known):
        return Relation.EFFECT
    return Relation.CAUSE if _is_effect(known, new) else None


def says_nothing_of_its_own(origin: Origin) -> bool:
    is_passed_on = origin.symptom == "failing" and _PASSED_ON.search(origin.error)
    return origin.evidence != "traces" or bool(is_passed_on)


def goes_on(known: Origin, new: Origin) -> bool:
    """Whether the new one is the known fault, and not what is left of it once it is mended."""
    is_alike = (known.service, known.symptom, known.kind) == (new.service, new.symptom, new.kind)
    return is_alike and (new.symptom != "slow" or new.delay_ms >= known.delay_ms / 4)


def _is_relapse(known: Origin, new: Origin) -> bool:
    is_in_the_same_place = not set(known.operations).isdisjoint(new.operations)
    return goes_on(known, new) and is_in_the_same_place and known.version == new.version


def _is_same_fault(known: Origin, new: Origin) -> bool:
    is_alike = (known.symptom, known.kind) == (new.symptom, new.kind)
    # One database can fail two callers for two reasons.
    are_strangers = known.victims and new.victims and set(known.victims).isdisjoint(new.victims)
    return is_alike or not (are_strangers and _is_specific(known) and _is_specific(new))


def _is_specific(origin: Origin) -> bool:
    return not (_PASSED_ON.search(origin.error) or _EXHAUSTED.search(origin.error))


def _is_effect(upper: Origin, deeper: Origin) -> bool:
    is_named = upper.evidence != "traces" and not set(upper.mentions).isdisjoint(
        (deeper.service, *deeper.victims)
    )
    if not (upper.service in deeper.victims or is_named):
        return False
    if deeper.evidence == "traces" and not is_named:
        began_with_it = deeper.since - _TOGETHER <= upper.since
        if not (began_with_it and upper.since <= deeper.last + _TOGETHER):
            return False
    is_strained = upper.symptom == "slow" or bool(_EXHAUSTED.search(upper.error))
    return says_nothing_of_its_own(upper) or (deeper.is_slow and is_strained)
