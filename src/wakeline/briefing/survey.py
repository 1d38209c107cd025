"""Everything that changed in a window, across all entities. It is the same whichever one fired."""

from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

from wakeline.briefing import vocabulary
from wakeline.briefing.calls import CallGraph, declared_calls, named_in_errors
from wakeline.briefing.change import WEAKEST, Change, Kind, Symptom
from wakeline.briefing.contrasts import over_represented
from wakeline.briefing.deadline import Deadline
from wakeline.briefing.frequency import find_frequency_changes
from wakeline.briefing.origins import Weighed, weigh
from wakeline.briefing.patterns import mine
from wakeline.briefing.rare import find_rare_events, is_timely
from wakeline.briefing.scope import MAX_SHAPES, Scope, outcome_labels, scope_of, with_variety
from wakeline.briefing.shifts import find_shifts
from wakeline.briefing.states import find_state_changes, told_once
from wakeline.model.events import StoredEvent
from wakeline.model.filters import equal_to
from wakeline.model.selection import Selection
from wakeline.model.values import as_text, plain_number
from wakeline.store.events.activity import Shaping
from wakeline.store.events.fragments import Marking, Subject
from wakeline.store.events.store import EventStore

_MAX_PATTERN_CHANGES = 150
_MAX_PROBES = 3
_WORTH_A_PROBE = 0.3
_MARKED = {Symptom.SLOW: "slow", Symptom.FAILING: "failing"}


@dataclass
class Survey:
    scope: Scope
    symptoms: list[Weighed] = field(default_factory=list)  # the weightiest first
    rare_events: list[Change] = field(default_factory=list)
    labels: list[Change] = field(default_factory=list)
    calls: CallGraph = field(default_factory=CallGraph)
    unexamined: dict[str, int] = field(default_factory=dict)


class Surveyor:
    """Keeps its last survey, as an agent's reads of several entities all ask for the same one."""

    def __init__(self, store: EventStore, aside: Executor) -> None:
        self._store = store
        self._aside = aside
        self._last: tuple[tuple[Scope, str | None], Survey] | None = None

    def survey(self, window: Selection, watched: str | None, deadline: Deadline) -> Survey:
        """`watched` is the number that the trigger judges, which no label may hold."""
        scope = scope_of(self._store, window, deadline)
        last = self._last
        # Equal scopes hold the same events in the same buckets.
        if last and last[0] == (scope, watched):
            return replace(last[1], scope=scope)
        counted = with_variety(self._store, scope, deadline)
        found = _survey(self._store, self._aside, counted, watched, deadline)
        self._last = (scope, watched), found
        return found


def _survey(
    store: EventStore, aside: Executor, scope: Scope, watched: str | None, deadline: Deadline
) -> Survey:
    window = scope.window
    if not scope.sources:
        return Survey(scope)
    shifting = aside.submit(find_shifts, store, scope, watched, deadline)
    shaping = Shaping(
        scope.grid,
        scope.since,
        MAX_SHAPES,
        outcome_labels(scope.views),
        vocabulary.TONES,
        pooled={name for name, one in scope.sources.items() if one.variety.shapes > MAX_SHAPES},
    )
    shapes, all_shapes = store.activity.shapes(scope.selections(), shaping, deadline.left())
    patterns = mine(shapes)
    changes = sorted(find_frequency_changes(patterns, scope), key=lambda change: -change.score)
    states = find_state_changes(store, scope, deadline)
    changes = told_once(states, changes[:_MAX_PATTERN_CHANGES], scope)
    changes = [change for change in changes if change.score > WEAKEST]
    rare_events = [change for change in states if change.kind is Kind.RARE_EVENT]
    told = {position for change in changes + rare_events for position in change.positions}
    rolled_out = [change.positions for change in rare_events]
    lines = find_rare_events(patterns, scope, told)
    rare_events += [line for line in lines if line.positions not in rolled_out]
    shifts, other_series = shifting.result()
    changes += shifts
    _fetch_examples(store, window, changes + rare_events, deadline)
    rare_events = [event for event in rare_events if is_timely(event, scope)]
    calls = CallGraph()
    if changes:
        declared = declared_calls(store, scope, deadline)
        calls = CallGraph([*declared, *named_in_errors(changes + rare_events)])
    symptoms = weigh(changes, calls)
    unexamined = {"series": other_series, "line shapes": all_shapes - len(shapes)}
    return Survey(
        scope,
        symptoms,
        rare_events,
        _probe(store, scope, symptoms, deadline),
        calls,
        {what: count for what, count in unexamined.items() if count},
    )


def _fetch_examples(
    store: EventStore, window: Selection, changes: list[Change], deadline: Deadline
) -> None:
    positions = sorted({change.positions[0] for change in changes if change.positions})
    events = store.reads.at(Selection(window.sources), positions, seconds=deadline.left())
    by_position = {event.position: event for event in events}
    for change in changes:
        change.example = by_position.get(change.positions[0]) if change.positions else None
        if change.example and change.kind in (Kind.SHIFT, Kind.RARE_EVENT):
            change.onset = change.example.event_time


def _probe(
    store: EventStore, scope: Scope, symptoms: list[Weighed], deadline: Deadline
) -> list[Change]:
    """Look for a label behind the weightiest symptom of the first few entities."""
    probed: dict[str, list[Change]] = {}
    for symptom in symptoms:
        change = symptom.change
        if len(probed) == _MAX_PROBES or symptom.weight < _WORTH_A_PROBE:
            break
        if change.marking and change.entity not in probed:
            [probed[change.entity]] = over_represented(
                store,
                scope,
                [(change.entity, Subject((change.entity,), scope.at))],
                ["key_value"],
                _with_its_outcome(change.marking, change.example, scope),
                _MARKED.get(change.symptom, "surging"),
                deadline,
            )
    return [label for labels in probed.values() for label in labels]


def _with_its_outcome(marking: Marking, example: StoredEvent | None, scope: Scope) -> Marking:
    """Requests that failed and that did not can have the same shape of line."""
    if not (marking.shapes and example):
        return marking
    held = example.labels | {name: as_text(plain_number(n)) for name, n in example.numbers.items()}
    outcome = {name: held[name] for name, _ in outcome_labels(scope.views) if name in held}
    return replace(marking, filters=equal_to(outcome))
