"""Telling an origin from the callers that wait for it, and from a tide that lifts everyone."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from wakeline.briefing.calls import CallGraph
from wakeline.briefing.change import Change, Kind, Symptom

_EXPLAINED = 0.35  # what is left of a symptom that a callee accounts for
_INHERITED = 0.5  # how much of it the callee gains
_ENOUGH = 0.3  # how large the callee's symptom must be, against the caller's
_MANY = 3
_STRAINED = 0.5


@dataclass(eq=False)
class Weighed:
    change: Change
    weight: float
    follows: str | None = None  # the callee that accounts for it
    followers: set[str] = field(default_factory=set)
    alike: list[str] = field(default_factory=list)  # other entities with the same change


def weigh(changes: list[Change], calls: CallGraph) -> list[Weighed]:
    """The changes, the weightiest first."""
    weighed = [Weighed(change, change.score) for change in changes]
    weighed.sort(key=lambda one: -one.weight)
    strains = {
        one.change.entity: one
        for one in reversed(weighed)
        if one.change.symptom is Symptom.STRAINED
    }
    origins = {one: origin for one in weighed if (origin := _origin(one, weighed, strains, calls))}
    _discount_shared([one for one in weighed if one not in origins])
    inherited: dict[Weighed, float] = defaultdict(float)
    for one, origin in origins.items():
        seen = {one}
        while origin in origins and origin not in seen:
            seen.add(origin)
            origin = origins[origin]
        inherited[origin] = max(inherited[origin], one.weight * _INHERITED)
        if origin.change.entity != one.change.entity:
            origin.followers.add(one.change.entity)
            one.follows, one.weight = origin.change.entity, one.weight * _EXPLAINED
    for origin, gain in inherited.items():
        origin.weight += gain
    return sorted(weighed, key=lambda one: -one.weight)


def _origin(
    one: Weighed, strongest_first: list[Weighed], strains: dict[str, Weighed], calls: CallGraph
) -> Weighed | None:
    change = one.change
    if change.symptom not in (Symptom.SLOW, Symptom.FAILING):
        return None
    strain = strains.get(change.entity)
    if strain and strain.weight >= _STRAINED and _accounts_for(strain.change, change):
        return strain
    below = calls.below(change.entity)
    for other in strongest_first if below else ():
        cause = other.change
        if cause.entity in below and _accounts_for(cause, change):
            in_a_cycle = change.entity in calls.below(cause.entity)
            if not in_a_cycle or cause.score > change.score:
                return other
    return None


def _accounts_for(cause: Change, effect: Change) -> bool:
    if cause.score < _ENOUGH * effect.score or (cause.until and cause.until < effect.onset):
        return False
    if effect.symptom is Symptom.SLOW:
        # Only the same measure shows that the callee lost enough time to hold up the caller.
        enough = cause.topic == effect.topic and cause.reach >= _ENOUGH * effect.amount
        unlike = cause.source != effect.source and cause.score >= effect.score
        return cause.symptom is Symptom.STRAINED or (
            cause.symptom is Symptom.SLOW and (enough or unlike)
        )
    return cause.symptom is not Symptom.ODD or cause.kind is Kind.GONE_PATTERN


def _discount_shared(weighed: list[Weighed]) -> None:
    """A change that many entities show alike points at none of them."""
    topics: dict[str, list[Change]] = defaultdict(list)
    for one in weighed:
        topics[one.change.topic].append(one.change)
    for one in weighed:
        change = one.change
        peers = {
            other.entity for other in topics[change.topic] if other.score >= 0.7 * change.score
        }
        if len(peers) >= _MANY:
            one.weight /= math.sqrt(len(peers))
            one.alike = sorted(peers - {change.entity})
