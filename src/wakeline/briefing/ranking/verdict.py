"""How sure a briefing is of its first suspect."""

from wakeline.briefing.evidence import Evidence, Kind, Role
from wakeline.briefing.ranking import weights
from wakeline.briefing.ranking.origins import is_relayed
from wakeline.briefing.ranking.suspects import Focus, Suspect, Verdict


def verdict_of(ranked: list[Suspect], focus: Focus, *, is_complete: bool) -> Verdict:
    """Likely takes strong evidence that says more than the alert did, and no close rival."""
    if not ranked or ranked[0].score < weights.POSSIBLE or ranked[0].is_one_of_many:
        return Verdict.UNCLEAR
    first, *others = ranked
    rival = max((one.score for one in others if one.follows != first.entity), default=0)
    is_clear = first.score >= max(weights.LIKELY, weights.MARGIN * rival) and not first.follows
    explains = any(_explains(one, first, focus) for one in first.evidence)
    return Verdict.LIKELY if is_clear and explains and is_complete else Verdict.POSSIBLE


def _explains(evidence: Evidence, suspect: Suspect, focus: Focus) -> bool:
    """That the entity which fired is slow, or that its calls fail, is only the symptom."""
    if evidence.is_event:
        # Another entity's row that has only its time in common with the alert proves nothing.
        is_tied = evidence.role is Role.CHANGE or evidence.entity == suspect.entity
        return evidence is suspect.set_off_by and (is_tied or bool(suspect.symptoms))
    if evidence.is_mild or evidence.role is Role.ODD or evidence.kind in (Kind.ALERT, Kind.IMPACT):
        return False
    if suspect.entity not in focus.entities or evidence.kind in (Kind.ORIGIN, Kind.LABEL):
        return True
    if evidence.kind is Kind.SHIFT:
        return evidence.role is Role.STRAINED
    return evidence.kind is Kind.NAMED or not is_relayed(evidence)
