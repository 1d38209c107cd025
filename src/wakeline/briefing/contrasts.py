"""Label values that are over-represented among slow, failing or firing events."""

import math
from collections.abc import Sequence

from wakeline.briefing import vocabulary
from wakeline.briefing.change import Change, Kind, Symptom
from wakeline.briefing.deadline import Deadline
from wakeline.briefing.scope import Scope, Surveyed
from wakeline.briefing.wording import pair, safe, safe_value
from wakeline.model.durations import Micros
from wakeline.store.events.fragments import Marking, Subject
from wakeline.store.events.relations import Contrast
from wakeline.store.events.store import EventStore

FEWEST = 4
_MAX_FIELDS = 12
_MAX_VALUES = 2
_LONGEST_VALUE = 64
_LEAST_EVIDENCE = 8.0
_LEAST_GAP = 0.25


def over_represented(
    store: EventStore,
    scope: Scope,
    entities: Sequence[tuple[str, Subject]],
    subject_fields: Sequence[str],
    marking: Marking,
    adjective: str,
    deadline: Deadline,
) -> list[list[Change]]:
    """For each entity, the values that set its marked events apart from its others."""
    subjects = [subject for _, subject in entities]
    found: list[list[Change]] = [[] for _ in subjects]
    # A value that the marking itself asks for is no news.
    given = {*subject_fields, *(rule.field for rule in marking.filters)}
    for name in marking.sources:
        if name not in scope.sources or not (fields := _fields(scope.sources[name], given)):
            continue
        contrasts = store.relations.contrasts(
            scope.selection(name), subjects, subject_fields, marking, fields, deadline.left()
        )
        for changes, (entity, subject), own in zip(found, entities, contrasts, strict=True):
            onset = subject.marked_until - marking.window
            changes += [_change(one, entity, adjective, onset) for one in own if _stands_out(one)]
    return [sorted(changes, key=lambda c: -c.score)[:_MAX_VALUES] for changes in found]


def _fields(source: Surveyed, given: set[str]) -> list[str]:
    undeclared = [
        name
        for name, value in source.affordable.items()
        if (isinstance(value, str) and len(value) <= _LONGEST_VALUE and " " not in value)
        or (isinstance(value, int) and vocabulary.words(name).endswith("_id"))
    ]
    return [
        name
        for name in (*source.labels, *undeclared)
        if name not in given
        and name != source.key_label
        and not vocabulary.is_outcome(name)
        and not vocabulary.is_incidental(name)
    ][:_MAX_FIELDS]


def _stands_out(contrast: Contrast) -> bool:
    some, every = contrast.with_value, contrast.in_all
    share, usual = some.marked / every.marked, (some.others + 0.5) / (every.others + 1)
    evidence = some.marked * math.log(share / usual)
    if share < 1:
        evidence += (every.marked - some.marked) * math.log((1 - share) / (1 - usual))
    wide = share - usual >= _LEAST_GAP and share >= 2 * usual
    return some.marked >= FEWEST and wide and evidence >= _LEAST_EVIDENCE


def _change(contrast: Contrast, entity: str, adjective: str, onset: Micros) -> Change:
    some, every = contrast.with_value, contrast.in_all
    share = some.marked / every.marked
    if every.before >= FEWEST:
        usual, against = some.before / every.before, "of all before"
    else:
        usual, against = some.others / every.others, "of the others"
    return Change(
        Kind.LABEL,
        Symptom.NONE,
        entity,
        contrast.source,
        f"{pair(contrast.field, contrast.value)} is on {share:.0%} of the {every.marked:,} "
        f"{adjective} events ({usual:.0%} {against})",
        share - some.others / every.others,
        onset,
        topic=contrast.value,
        positions=[contrast.example],
        details={
            "field": safe(contrast.field),
            "value": safe_value(contrast.field, contrast.value),
            "before": usual,
            "after": share,
        },
    )
