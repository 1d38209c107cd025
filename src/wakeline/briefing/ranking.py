"""The survey's changes as a list of suspects, for the entity that fired."""

import math
from collections import defaultdict

from wakeline.briefing import rare
from wakeline.briefing.blame import add_rare_events
from wakeline.briefing.change import WEAKEST, Change, Kind, Symptom
from wakeline.briefing.origins import Weighed
from wakeline.briefing.survey import Survey
from wakeline.briefing.suspects import STANDS_OUT, Focus, Suspect, by_score
from wakeline.briefing.wording import quoted, safe

_MAX_SUSPECTS = 8
_WEAK_LEADS = 3
_MAX_CHANGES = 5
_OF_A_SORT = 2
_UNRELATED = 0.5
_SHARED_BY_MANY = 4
_AFTER_THE_TROUBLE = 0.7  # a cause comes before its effect, though its numbers may lag
_LAG = 3  # buckets


def rank(survey: Survey, focus: Focus) -> list[Suspect]:
    symptoms: dict[str, list[Weighed]] = defaultdict(list)
    for one in survey.symptoms:
        if len(one.alike) < _SHARED_BY_MANY or not _told(one, symptoms, focus):
            symptoms[one.change.entity].append(one)
    suspects = {entity: _suspect(entity, own) for entity, own in symptoms.items()}
    too_late = _began(symptoms, focus) + _LAG * survey.scope.grid.width
    for suspect in suspects.values():
        suspect.score *= _relevance(suspect.entity, survey, focus)
        if min(change.onset for change in suspect.changes) > too_late:
            suspect.score *= _AFTER_THE_TROUBLE
    _add_labels(suspects, [*survey.labels, *focus.labels])
    _add_origin(suspects, focus)
    add_rare_events(suspects, survey, focus)
    ranked = by_score([one for one in suspects.values() if one.entity not in focus.elsewhere])
    for suspect in ranked:
        del suspect.changes[_MAX_CHANGES:]
    shown = [suspect for suspect in ranked if suspect.stands_out][:_MAX_SUSPECTS]
    if focus.fired and len(shown) < _WEAK_LEADS:
        # After a firing something is known to be wrong, so a weak lead is better than none.
        shown = [suspect for suspect in ranked[:_WEAK_LEADS] if suspect.score >= WEAKEST]
    # Whoever investigates asks what was deployed, however innocent it looks from here.
    deployed = [Suspect(one.entity, one.score, _deploys(one)) for one in ranked[len(shown) :]]
    return shown + [suspect for suspect in deployed if suspect.changes][:_WEAK_LEADS]


def _add_origin(suspects: dict[str, Suspect], focus: Focus) -> None:
    for key in focus.elsewhere:
        suspects.pop(key, None)
    if (origin := focus.origin) and origin.evidence != "alert":
        best = max((one.score for one in suspects.values()), default=0)
        suspect = suspects.setdefault(origin.service, Suspect(origin.service))
        suspect.score, suspect.follows = best + STANDS_OUT, None
        error = f" with {quoted(origin.error, 200)}" if origin.error else ""
        change = Change(
            Kind.ORIGIN,
            Symptom.SLOW if origin.symptom == "slow" else Symptom.FAILING,
            origin.service,
            "",
            f"{'slow' if origin.symptom == 'slow' else 'failing'} calls end here{error}",
            1,
            origin.since,
            positions=[origin.example] if origin.example else [],
            details={"error": safe(origin.error, 200)},
        )
        suspect.changes.insert(0, change)


def _deploys(suspect: Suspect) -> list[Change]:
    return [c for c in suspect.changes if c.kind is Kind.RARE_EVENT and c.score == rare.CHANGE]


def _told(one: Weighed, symptoms: dict[str, list[Weighed]], focus: Focus) -> bool:
    """A change that many share is told once, and again only of the entity in focus."""
    return one.change.entity not in focus.keys and any(
        other.change.topic == one.change.topic
        for entity in one.alike
        for other in symptoms.get(entity, ())
    )


def _suspect(entity: str, symptoms: list[Weighed]) -> Suspect:
    """Each further sign counts half as much as the last, and a sign of the same sort still less."""
    seen: dict[object, int] = defaultdict(int)
    signs = []
    for one in symptoms:
        sort = one.change.kind, one.change.symptom
        signs.append((one.weight * 0.5 ** seen[sort], seen[sort], one.change))
        seen[sort] += 1
    signs.sort(key=lambda sign: -sign[0])
    top = symptoms[0]
    # Strain says why an entity is slow, so even a slight one is worth its line.
    telling = [
        change
        for _, repeat, change in signs
        if repeat < _OF_A_SORT
        and (change.score >= top.change.score / 4 or change.symptom is Symptom.STRAINED)
    ]
    return Suspect(
        entity,
        sum(weight * 0.5**place for place, (weight, *_) in enumerate(signs)),
        telling,
        follows=top.follows,
        followers=len(top.followers),
        alike=len(top.alike),
    )


def _began(symptoms: dict[str, list[Weighed]], focus: Focus) -> float:
    """When the entity in focus turned slow or began to fail, if it did and still does."""
    lasting = [
        one.change
        for key in sorted(focus.keys)
        for one in symptoms.get(key, ())
        if one.change.symptom in (Symptom.SLOW, Symptom.FAILING) and not one.change.until
    ]
    return max(lasting, key=lambda change: change.score).onset if lasting else math.inf


def _relevance(entity: str, survey: Survey, focus: Focus) -> float:
    """An entity that the one in focus is known not to depend on is a less likely cause."""
    calls = survey.calls
    callers = [key for key in focus.keys if calls.below(key)]
    if not callers or entity in focus.keys or entity not in calls.entities:
        return 1
    return 1 if any(entity in calls.below(key) for key in callers) else _UNRELATED


def _add_labels(suspects: dict[str, Suspect], labels: list[Change]) -> None:
    told = set()
    for label in labels:
        if (label.entity, label.topic) not in told:
            suspect = suspects.setdefault(label.entity, Suspect(label.entity))
            earlier = sum(change.kind is Kind.LABEL for change in suspect.changes)
            suspect.changes.insert(1 + earlier, label)
            suspect.score = max(suspect.score, STANDS_OUT)
            told.add((label.entity, label.topic))
