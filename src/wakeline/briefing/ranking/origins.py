"""Telling an origin from those that suffer from it, and from a change that all entities share."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from wakeline.briefing import vocabulary
from wakeline.briefing.evidence import Evidence, Kind, Role
from wakeline.briefing.ranking import weights
from wakeline.briefing.ranking.calls import CallGraph
from wakeline.model.durations import MINUTE, SECOND

MANY = 3  # entities with the same change
_AT_ONCE, _SOON = SECOND // 2, 15 * SECOND

_Rule = Callable[[Evidence, Evidence, CallGraph], bool]  # whether the first accounts for the second


@dataclass(eq=False)
class Weighed:
    evidence: Evidence
    weight: float
    follows: str | None = None  # the entity that accounts for it
    followers: set[str] = field(default_factory=set)
    alike: list[str] = field(default_factory=list)  # other entities with the same change


def weigh(symptoms: list[Evidence], calls: CallGraph) -> list[Weighed]:
    """The weightiest first."""
    goes_on = any(one.score >= 1 and not (one.until or one.is_mild) for one in symptoms)
    weighed = [
        Weighed(one, one.score * (weights.OVER if one.until and goes_on else 1)) for one in symptoms
    ]
    weighed.sort(key=lambda one: (-one.weight, one.evidence.entity))
    causes = {
        rule: [one for one in weighed if may_cause(one.evidence, calls)]
        for rule, may_cause in _RULES.items()
    }
    origins = {one: origin for one in weighed if (origin := _origin(one.evidence, causes, calls))}
    _discount_shared([one for one in weighed if one not in origins])
    inherited: dict[Weighed, float] = defaultdict(float)
    for one, origin in origins.items():
        seen = {one}
        while origin in origins and origin not in seen:
            seen.add(origin)
            origin = origins[origin]
        # Nothing is as sure a sign of trouble as an origin, so whatever causes that gets it all.
        share = 1 if one.evidence.kind is Kind.ORIGIN else weights.INHERITED
        inherited[origin] = max(inherited[origin], one.weight * share)
        if origin.evidence.entity != one.evidence.entity:
            origin.followers.add(one.evidence.entity)
            one.follows, one.weight = origin.evidence.entity, one.weight * weights.EXPLAINED
    for origin, gain in inherited.items():
        origin.weight += gain
    return sorted(weighed, key=lambda one: -one.weight)


def _origin(
    effect: Evidence, causes: Mapping[_Rule, list[Weighed]], calls: CallGraph
) -> Weighed | None:
    """By the first rule that finds one."""
    if effect.role is Role.ODD:
        return None
    found = (
        one
        for rule in (causes if effect.spreads and effect.kind is not Kind.ORIGIN else [_overloads])
        for one in causes[rule]
        if one.evidence is not effect and (one.evidence.until or math.inf) + MINUTE > effect.onset
        if rule(one.evidence, effect, calls)
    )
    return next(found, None)


def _overloads(cause: Evidence, effect: Evidence, _: CallGraph) -> bool:
    return effect.entity in cause.victims


def _ends_its_calls(cause: Evidence, effect: Evidence, _: CallGraph) -> bool:
    return effect.entity in (cause.entity, *cause.victims)


def _is_named(cause: Evidence, effect: Evidence, _: CallGraph) -> bool:
    return cause.entity in effect.blames


def _strains_it(cause: Evidence, effect: Evidence, _: CallGraph) -> bool:
    is_own = cause.entity == effect.entity
    return is_own and cause.score >= max(weights.PLAIN, weights.ENOUGH * effect.score)


def _is_called(cause: Evidence, effect: Evidence, calls: CallGraph) -> bool:
    if (
        cause.entity not in calls.below(effect.entity)
        or cause.score < weights.ENOUGH * effect.score
    ):
        return False
    if effect.entity in calls.below(cause.entity) and cause.score <= effect.score:  # in a cycle
        return False
    if effect.role is Role.SLOW:
        # Only the same measure shows that the callee lost enough time to hold up the caller.
        enough = cause.topic == effect.topic and cause.reach >= weights.ENOUGH * effect.amount
        unlike = cause.source != effect.source and cause.score >= effect.score
        return cause.role is Role.STRAINED or (cause.role is Role.SLOW and (enough or unlike))
    return cause.role not in (Role.ODD, Role.BUSY) or cause.kind is Kind.GONE_PATTERN


def _failed_first(cause: Evidence, effect: Evidence, calls: CallGraph) -> bool:
    """In the same request, or just before an error that says that a call failed."""
    if not effect.is_logged:
        return False
    if effect.entity in calls.below(cause.entity) or cause.score < weights.ENOUGH * effect.score:
        return False
    lead, is_passed_on = effect.onset - cause.onset, is_relayed(effect)
    if is_passed_on and not is_relayed(cause):  # clocks differ, and a caller may give up first
        lead += _AT_ONCE
    if cause.entity == effect.entity or lead <= 0:
        return False
    if cause.ids & effect.ids:
        return lead <= MINUTE
    if cause.topic == effect.topic:  # when all get the same error, one of them is first by chance
        return False
    return lead <= (_SOON if is_passed_on else _AT_ONCE)


def is_relayed(failure: Evidence) -> bool:
    return vocabulary.is_relayed(_error(failure))


def _error(failure: Evidence) -> str:
    text = failure.example.text if failure.example else ""
    return failure.thrown.title if failure.thrown else text


def _may_be_unreachable(cause: Evidence, effect: Evidence, calls: CallGraph) -> bool:
    """A call failed, to nothing that has a name, while an entity was down on its own account."""
    is_to_an_address = effect.kind is Kind.NAMED and effect.entity[0].isdigit()
    is_nameless = effect.is_logged and not effect.blames
    if not (is_to_an_address or (is_nameless and vocabulary.is_unreachable(_error(effect)))):
        return False
    is_above = effect.entity in calls.below(cause.entity)
    if is_above or cause.entity in (effect.entity, *effect.victims):
        return False
    return cause.onset <= effect.onset + _SOON and not (cause.until and not effect.until)


def _is_down(one: Evidence, _: CallGraph) -> bool:
    is_failing = one.role is Role.FAILING and one.score >= weights.PLAIN
    return is_failing and one.kind is not Kind.NAMED and not is_relayed(one)


# Each with what can be a cause by it, which spares comparing every symptom with every other.
_RULES: dict[_Rule, Callable[[Evidence, CallGraph], bool]] = {
    _overloads: lambda one, _: one.kind is Kind.LOAD,
    _ends_its_calls: lambda one, _: one.kind is Kind.ORIGIN,
    _is_named: lambda one, _: one.kind is Kind.NAMED,
    _strains_it: lambda one, _: one.role is Role.STRAINED,
    _is_called: lambda one, calls: one.entity in calls.entities,
    _failed_first: lambda one, _: one.is_logged and one.role is Role.FAILING,
    _may_be_unreachable: _is_down,
}


def _discount_shared(weighed: list[Weighed]) -> None:
    """A change that many entities show alike points at none of them."""
    topics: dict[str, list[Evidence]] = defaultdict(list)
    for one in weighed:
        topics[one.evidence.topic].append(one.evidence)
    for one in weighed:
        own = one.evidence
        peers = {other.entity for other in topics[own.topic] if other.score >= 0.7 * own.score}
        if len(peers) >= MANY:
            one.weight /= math.sqrt(len(peers))
            one.alike = sorted(peers - {own.entity})
