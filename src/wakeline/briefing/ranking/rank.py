"""The scan's evidence as a list of suspects, for one firing, incident or read."""

from collections import Counter, defaultdict
from dataclasses import replace

from wakeline.briefing import vocabulary
from wakeline.briefing.evidence import WEAKEST, Evidence, Kind, Role
from wakeline.briefing.ranking import weights
from wakeline.briefing.ranking.blame import add_events
from wakeline.briefing.ranking.origins import Weighed
from wakeline.briefing.ranking.suspects import Focus, Ranking, Suspect, by_score
from wakeline.briefing.ranking.verdict import verdict_of
from wakeline.briefing.reading.scope import Scope
from wakeline.briefing.scan import AnomalyScan
from wakeline.model.durations import MINUTE, Micros

_MAX_SUSPECTS, _LEADS = 5, 3
_MAX_EVIDENCE = 6
_OF_A_SORT = 2
_LAG = 3  # buckets


def rank(scan: AnomalyScan, focus: Focus) -> Ranking:
    focus = replace(focus, origin=focus.origin or _traced_origin(scan, focus))
    symptoms = _symptoms(scan, focus)
    began = _began(symptoms, focus)
    suspects = {
        entity: _suspect(entity, own, began, scan, focus) for entity, own in symptoms.items()
    }
    _favour_explanations(suspects, focus)
    _lift_origin(suspects, focus)
    _add_details(suspects, [*scan.details, *focus.labels], focus)
    add_events(suspects, scan, focus)
    ranked = by_score(suspects.values())
    verdict = verdict_of(ranked, focus, is_complete=not scan.skipped)
    for suspect in ranked:
        del suspect.evidence[_MAX_EVIDENCE:]
        is_apart = suspect.follows or any(one.kind is Kind.ORIGIN for one in suspect.symptoms[:1])
        least = 0 if is_apart else ranked[0].score * (weights.BESIDE_AN_ORIGIN + 0.01)
        suspect.is_weak = suspect.score < max(weights.POSSIBLE, least)
    return Ranking(_worth_showing(ranked, focus), verdict)


def _traced_origin(scan: AnomalyScan, focus: Focus) -> Evidence | None:
    """Where the bad calls of the entities in focus end, now."""
    origins = [
        one
        for one in (weighed.evidence for weighed in scan.symptoms)
        if one.kind is Kind.ORIGIN and not one.until and one.score >= weights.LIKELY
        if focus.entities & {one.entity, *one.victims} and one.entity not in focus.elsewhere
    ]
    return max(origins, key=lambda one: one.score, default=None)


def _symptoms(scan: AnomalyScan, focus: Focus) -> dict[str, list[Weighed]]:
    """By entity. What many share is told once, and again of one in focus or with a deploy."""
    found: dict[str, list[Weighed]] = defaultdict(list)
    told = set()
    notable = focus.entities | {one.entity for one in scan.events if one.role is Role.CHANGE}
    for one in scan.symptoms:
        evidence = one.evidence
        if evidence.entity in focus.elsewhere or one.follows in focus.elsewhere:
            continue
        if evidence.kind is Kind.ALERT and evidence.positions[0] in focus.fired:
            one = replace(one, weight=0)
        if evidence.entity in notable or not one.alike or evidence.topic not in told:
            found[evidence.entity].append(one)
            told |= {evidence.topic} if one.alike else set()
    if (origin := focus.origin) and all(one.evidence is not origin for one in found[origin.entity]):
        found[origin.entity].insert(0, Weighed(origin, origin.score, None, set(origin.victims)))
    return found


def _began(symptoms: dict[str, list[Weighed]], focus: Focus) -> Micros | None:
    """When the entities in focus turned slow or began to fail, or else came under strain."""
    if focus.origin:
        return focus.origin.onset
    own = [one.evidence for name in sorted(focus.entities) for one in symptoms.get(name, ())]
    # An alert about memory is about that, and not about some slowness.
    is_strain = {one.role for one in own if one.kind is Kind.ALERT} == {Role.STRAINED}
    lasting = [
        one
        for one in own
        if not one.until and one.kind is not Kind.ALERT
        if (one.role is Role.STRAINED if is_strain else one.spreads)
    ]
    return max(lasting, key=lambda one: one.score).onset if lasting else None


def _suspect(
    entity: str, symptoms: list[Weighed], began: Micros | None, scan: AnomalyScan, focus: Focus
) -> Suspect:
    """Each further sign counts half as much as the last, and a sign of the same sort still less."""
    timed = [(one, _timing(one.evidence, began, scan.scope)) for one in symptoms]
    timed.sort(key=lambda two: (two[0].evidence is not focus.origin, -two[0].weight * two[1]))
    seen: Counter[tuple[Kind, Role]] = Counter()
    signs, telling = [], []
    for one, timing in timed:
        evidence = one.evidence
        repeat = seen[evidence.kind, evidence.role]
        seen[evidence.kind, evidence.role] += 1
        signs.append(one.weight * timing * 0.5**repeat)
        # Strain says why an entity is slow, so even a slight one is worth its line.
        says_why = evidence.kind is Kind.ALERT or (
            evidence.role is Role.STRAINED and not focus.origin
        )
        is_large = evidence.score * timing >= timed[0][0].evidence.score * timed[0][1] / 4
        if repeat < _OF_A_SORT and (is_large or (says_why and timing == 1)):
            telling.append(evidence)
    telling.sort(key=lambda one: one.kind in (Kind.NAMED, Kind.ALERT))  # what it shows itself first
    top = timed[0][0]
    score = sum(sign * 0.5**place for place, sign in enumerate(sorted(signs, reverse=True)))
    score *= _relevance(entity, top, scan, focus)
    if began and min(one.onset for one in telling) > began + _LAG * scan.scope.grid.width:
        score *= weights.AFTER_THE_TROUBLE
    followers = {name for one, timing in timed if timing == 1 for name in one.followers}
    current = (one for one, timing in timed if timing == 1 and not (began and one.evidence.until))
    follows = next((one.follows for one in current if not _is_traffic(one.evidence)), None)
    main = (one for (one, _), sign in zip(timed, signs, strict=True) if 4 * sign >= signs[0])
    twins = set(top.alike).intersection(*(one.alike for one in main))
    followers -= focus.elsewhere
    # It accounts for a caller no better than a twin does that is called too.
    twins = twins.intersection(*map(scan.calls.below, followers & scan.calls.entities))
    return Suspect(entity, score, telling, follows, followers, top.alike, twins)


def _is_traffic(evidence: Evidence) -> bool:
    """More or less of it comes with any trouble, and says nothing of whose that is."""
    return evidence.kind is Kind.DROP or (
        evidence.kind is Kind.SHIFT and evidence.role in (Role.BUSY, Role.ODD)
    )


def _timing(evidence: Evidence, began: Micros | None, scope: Scope) -> float:
    """What was over when the trouble began, or had long done no harm, is not part of it."""
    if began is None:
        return 1
    if evidence.until and evidence.until + scope.grid.width < began:
        return weights.BEFORE_THE_TROUBLE
    is_settled = (
        evidence.onset < began - _LAG * max(scope.grid.width, MINUTE) and not evidence.grows
    )
    return weights.LONG_BEFORE if is_settled else 1


def _relevance(entity: str, top: Weighed, scan: AnomalyScan, focus: Focus) -> float:
    calls = scan.calls
    known = focus.entities & calls.entities
    if not known or entity in focus.entities or entity not in calls.entities:
        return 1
    is_related = top.followers & known or any(entity in calls.below(one) for one in known)
    return 1 if is_related else weights.UNRELATED


def _favour_explanations(suspects: dict[str, Suspect], focus: Focus) -> None:
    """Once the trouble in focus has been followed to a cause, other trouble counts for less."""
    leads = {
        name
        for name, one in suspects.items()
        if one.followers & focus.entities and one.score >= weights.POSSIBLE
    }
    for name, suspect in suspects.items() if leads else ():
        if name not in leads and name not in focus.entities:
            suspect.score *= weights.BESIDE_THE_POINT


def _lift_origin(suspects: dict[str, Suspect], focus: Focus) -> None:
    """The bad calls end at the origin, so only what overloads that can rank above it."""
    if focus.origin:
        origin = suspects[focus.origin.entity]
        cause = suspects.get(origin.follows or "", origin)
        if all(one.kind is not Kind.LOAD for one in cause.evidence):
            cause, origin.follows = origin, None
        for other in suspects.values():
            if other is not cause:
                other.score = min(other.score, cause.score * weights.BESIDE_AN_ORIGIN)


def _add_details(suspects: dict[str, Suspect], details: list[Evidence], focus: Focus) -> None:
    told = set()
    for one in details:
        if one.entity in focus.elsewhere or (one.entity, one.topic) in told:
            continue
        if one.entity in suspects or one in focus.labels:
            suspect = suspects.setdefault(one.entity, Suspect(one.entity))
            earlier = sum(other.role is Role.DETAIL for other in suspect.evidence)
            suspect.evidence.insert(1 + earlier, one)
            told.add((one.entity, one.topic))
            # A customer whose requests fail has failing rows too, which are no second cause.
            if (other := suspects.get(one.topic)) and vocabulary.is_customer(one.details["field"]):
                other.score, other.follows = other.score * weights.EXPLAINED, suspect.entity
            if one in focus.labels:
                suspect.score = max(suspect.score, weights.LIKELY)


def _worth_showing(ranked: list[Suspect], focus: Focus) -> list[Suspect]:
    # After a firing something is known to be wrong, so a weak lead is better than none.
    is_wrong = focus.fired or focus.is_incident or any(not one.is_weak for one in ranked)
    least = WEAKEST if is_wrong else weights.POSSIBLE
    shown = [
        suspect
        for place, suspect in enumerate(ranked[:_MAX_SUSPECTS])
        if suspect.score >= (least if place < _LEADS else weights.POSSIBLE)
        and (suspect.follows or suspect.score >= ranked[0].score / 8)
    ]
    # Whoever investigates asks what was deployed, however innocent it looks from here.
    deployed = [
        Suspect(one.entity, one.score, changes[:1], is_weak=True)
        for one in ranked
        if one not in shown and (changes := [e for e in one.evidence if e.role is Role.CHANGE])
    ]
    return shown + deployed[:_LEADS]
