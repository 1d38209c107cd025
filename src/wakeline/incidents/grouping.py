"""Turning changes of alerts into incidents. It does no I/O, so a backtest decides the same."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import groupby

from wakeline.incidents.analysis import Clue, GroupingAnalysis
from wakeline.incidents.board import Board
from wakeline.incidents.evidence import Relation
from wakeline.incidents.open_incident import OpenIncident
from wakeline.incidents.placement import Placement, faults_of, origin_of, place
from wakeline.incidents.review import review
from wakeline.model.incidents import Alert, AlertChange
from wakeline.model.outlines import Origin

UNTRACED = "the traces could not be read in time, so these alerts may be several outages"
_DEEPEST = 8


def group(
    board: Board,
    changes: Sequence[AlertChange],
    analysis: GroupingAnalysis,
    taken: Collection[str] = (),
) -> None:
    """The result is in the board's outcome. `taken` are episodes' ids that name an incident."""
    board.taken = taken
    grouping = _Grouping(board, analysis)
    for index in _origins_first(changes, analysis):
        grouping.apply(changes[index], analysis.clues.get(index))
    review(board, analysis)
    for one in board.outcome.incidents.values():
        one.retitle()


def _origins_first(changes: Sequence[AlertChange], analysis: GroupingAnalysis) -> Iterator[int]:
    """Among alerts that are raised together, so that each victim finds its incident there."""
    clues = analysis.clues
    points_to = {
        clue.service.name: [*clue.mentions.callees, *clue.mentions.words] for clue in clues.values()
    }
    depths: dict[str, int] = {}

    def depth(name: str, left: int = _DEEPEST) -> int:
        if name not in depths:
            depths[name] = 0
            below = [one for one in points_to[name] if one in points_to] if left else []
            depths[name] = max((1 + depth(one, left - 1) for one in below), default=0)
        return depths[name]

    def order(index: int) -> tuple[bool, bool, int, int]:
        clue = clues[index]
        name = clue.service.name
        is_victim = bool(clue.faults) and clue.faults[0].origin.service != name
        has_fired = changes[index].what == "fired"
        return has_fired, is_victim, depth(name), len(analysis.services.below(name))

    for is_raised, run in groupby(range(len(changes)), key=clues.__contains__):
        yield from sorted(run, key=order if is_raised else None)


class _Grouping:
    def __init__(self, board: Board, analysis: GroupingAnalysis) -> None:
        self._board = board
        self._analysis = analysis
        self._untraced: OpenIncident | None = None

    @cached_property
    def _in_calls(self) -> set[str]:
        calls = self._analysis.services.calls
        return {*calls, *(callee for callees in calls.values() for callee in callees)}

    def apply(self, change: AlertChange, clue: Clue | None) -> None:
        board, at = self._board, change.at
        alerts = board.alerts_of(change.episode, change.key)
        if change.key is None:
            board.outcome.ended.append(change.episode)
        if clue is None:
            for alert in alerts:
                if change.what == "cleared":
                    alert.cleared_at = alert.cleared_at or at
                    board.touch(board.open[alert.incident], alert)
                elif change.sender_id in ("", alert.sender_id):
                    board.end(alert, at, change.ending or "clear", change.by)
        elif change.what == "raised":
            self._raise(change, clue, alerts)
        else:
            if not alerts:  # a firing must never be left without an incident
                self._raise(change, clue, alerts)
            self._count(change, board.alerts_of(change.episode, change.key))

    def _count(self, firing: AlertChange, alerts: list[Alert]) -> None:
        alert = max(
            reversed(alerts), key=lambda one: (one.is_holding, one.raised_at, one.joined_at)
        )
        incident = self._board.open[alert.incident].incident
        incident.firings, incident.fired_at = incident.firings + 1, firing.at
        self._board.outcome.firings[firing.dispatch_id] = incident.id
        self._board.mark_raised(alert, firing.at)

    def _raise(self, change: AlertChange, clue: Clue, siblings: list[Alert]) -> None:
        board, at = self._board, change.at
        faults = faults_of(clue, board, at)
        alert = _alert(change, clue, clue.symptom or (faults[0].origin.symptom if faults else ""))
        origin = faults[0].origin if faults else origin_of(clue, alert, at)
        known = [one for one in siblings if one.id == alert.id]
        is_relapse = any(not one.is_holding for one in known)
        for copy in known:
            _renew(copy, alert)
            board.mark_raised(copy, at)
        # A relapse stays where it is, unless it points somewhere else now.
        if known and not (is_relapse and origin.evidence != "alert"):
            return
        found = self._by_rule(change, alert, origin, siblings)
        found = found or place(alert, clue, faults, board, self._analysis, at)
        # Traces would have said nothing of a service that makes and takes no calls.
        is_untraced = self._analysis.has_failed and bool(
            clue.symptom or clue.service.name in self._in_calls
        )
        if found is None and is_untraced and self._untraced:
            found = Placement(self._untraced, UNTRACED) if self._untraced.id in board.open else None
        if found is None:
            found = Placement(board.start(alert, origin, at, change.storm), "")
            if faults and faults[0].is_tentative:
                found.incident.hold(self._analysis.at)
            if is_untraced:
                self._untraced = found.incident
        one, reason, news = found
        if reason == UNTRACED:
            one.incident.caveat = UNTRACED
        if alert.id not in one.alerts:
            board.add(one, alert, reason, at)
        if news:
            one.learn(*news, at)
            board.reindex(one)

    def _by_rule(
        self, change: AlertChange, alert: Alert, origin: Origin, siblings: list[Alert]
    ) -> Placement | None:
        board = self._board
        if change.storm and (first := board.first_of(change.episode)):
            one = board.open[first.incident]
            found = one.relation_to(origin, change.at) or (Relation.EFFECT, one.incident.origin)
            return Placement(
                one, change.reason, (origin, *found) if origin.evidence != "alert" else None
            )
        # A sender repeats an alert that was carried over from an earlier episode.
        for other in siblings if change.is_repeat else ():
            if other.service == alert.service and other.id != alert.id:
                return Placement(board.open[other.incident], f"it went on beside {other.label}")
        return None


def _alert(change: AlertChange, clue: Clue, symptom: str) -> Alert:
    return Alert(
        change.alert_id,
        "",
        change.trigger,
        change.episode,
        change.key or "",
        change.sender_id,
        change.selector,
        clue.name,
        clue.service,
        clue.severity,
        joined_at=change.at,
        says=clue.says,
        raised_at=change.at,
        window_end=change.window_end,
        observed=change.observed,
        events=change.events,
        source=clue.source,
        symptom=symptom,
        covers_all_envs=change.covers_all_envs and bool(clue.symptom),
        is_pinned=bool(change.storm),
        silence=change.silence,
    )


def _renew(alert: Alert, news: Alert) -> None:
    if alert.severity != news.severity:
        alert.is_acknowledged = False
    alert.severity, alert.silence, alert.cleared_at = news.severity, news.silence, None
    alert.raised_at, alert.window_end = news.raised_at, news.window_end
    alert.observed, alert.events = news.observed, news.events
    alert.symptom = news.symptom or alert.symptom
