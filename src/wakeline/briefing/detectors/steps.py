"""Finding where a series left its usual level, with statistics that outliers cannot sway."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import groupby
from statistics import median
from typing import NamedTuple

from wakeline.briefing.reading.scope import MIN_BEFORE

# Values are on a log scale, so these are about +30% and 4%.
_LEAST_EFFECT = 0.25
_LEAST_SPREAD = 0.04
_LEAST_Z, _SURE_Z = 3.5, 12.0
_ENDED = 0.4
_AS_EVER = 0.4
_NEAR = 0.7
_BLIP = 0.5
_OWN_RIVALS, _PEER_RIVALS = 30, 6
_LONG_RUN = 6


class Step(NamedTuple):
    start: int
    stop: int  # exclusive
    effect: float  # the median after, less the median before
    strength: float


class Habit:
    """How far one metric strays from its usual level, in all the entities that report it.

    Twenty points do not show that a series spikes now and then; those of its peers do.
    """

    def __init__(self, peers: Iterable[Sequence[float]]) -> None:
        self._reaches = sorted(_reach(values) for values in peers if values)

    def share_beyond(self, gap: float) -> float:
        """The share of the entities that have strayed further than this."""
        return (len(self._reaches) - bisect_right(self._reaches, gap)) / (len(self._reaches) + 2)


def _reach(values: Sequence[float]) -> float:
    usual = median(values)
    return max(max(values) - usual, usual - min(values))


def find_step(values: Sequence[float], first: int, habit: Habit) -> Step | None:
    """The strongest departure that begins at index `first` or later."""
    first = max(first, MIN_BEFORE)
    if first >= len(values):
        return None
    usual = median(values[: max(first, len(values) // 2)])
    steps = [
        step
        for sign in (1, -1)
        for start, stop in _runs([sign * (value - usual) for value in values], first)
        if (step := _judge(values, start, stop, sign, habit))
    ]
    return max(steps, key=lambda step: step.strength, default=None)


def true_start(values: Sequence[float], step: Step) -> int:
    """Where a step that was already under way at its `start` began."""
    usual, start = median(values[: step.start]), step.start
    while start > MIN_BEFORE and (values[start - 1] - usual) / step.effect > 0.5:
        start -= 1
    return start


def _runs(gaps: list[float], first: int) -> list[tuple[int, int]]:
    """The ending that stands out most, and the run around the highest point."""
    highest = max(gaps[first:])
    if highest < _LEAST_EFFECT:
        return []
    total, best, onset = 0.0, 0.0, len(gaps) - 1
    for index in range(len(gaps) - 1, first - 1, -1):
        total += gaps[index]
        if (standing := total / math.sqrt(len(gaps) - index)) > best:
            best, onset = standing, index
    start = stop = gaps.index(highest, first)
    while start > first and gaps[start - 1] > highest / 2:
        start -= 1
    while stop < len(gaps) and gaps[stop] > highest / 2:
        stop += 1
    # A fault that grows has begun before its steepest part.
    early = onset
    while early > first and gaps[early - 1] > max(_LEAST_EFFECT, gaps[onset] / 3):
        early -= 1
    # After a lull, what came before it was another outage.
    calm = (n for n in range(len(gaps) - 2, early, -1) if max(gaps[n - 1 : n + 1]) < gaps[-1] / 4)
    if gaps[-1] >= _LEAST_EFFECT and (lull := next(calm, None)):
        return [(lull + 1, len(gaps))]
    return sorted({(early, len(gaps)), (onset, len(gaps)), (start, stop)})


def _calm(gaps: list[float], effect: float) -> list[float]:
    """An earlier outage counts as one point, however long it lasted."""
    runs = [list(run) for _, run in groupby(gaps, key=lambda gap: gap > effect / 2)]
    outages = [run for run in runs[:-1] if run[0] > effect / 2]
    if len(outages) != 1 or 2 * len(outages[0]) > len(gaps):
        return gaps
    return [gap for run in runs for gap in ([max(run)] if run is outages[0] else run)]


def _is_habit(earlier: Sequence[float], level: float, sign: int, length: int) -> bool:
    """Whether it has gone as far, for as long, again and again."""
    runs = groupby(earlier, key=lambda value: sign * (value - level) > 0)
    return sum(is_out and len(list(run)) >= length for is_out, run in runs) > 1


def _judge(values: Sequence[float], start: int, stop: int, sign: int, habit: Habit) -> Step | None:
    usual = median(values[:start])
    effect = sign * (median(values[start:stop]) - usual)
    if effect < _LEAST_EFFECT:
        return None
    gaps = sorted(_calm([sign * (value - usual) for value in values[:start]], effect))
    # The median deviation alone is zero for a series that mostly rests at one value.
    spread = max(1.48 * median(map(abs, gaps)), gaps[int(0.85 * len(gaps))], _LEAST_SPREAD)
    z = effect / spread * math.sqrt(min(stop - start, _LONG_RUN))
    if z <= _LEAST_Z:
        return None
    clarity = min(1.0, math.log(z / _LEAST_Z) / math.log(_SURE_Z / _LEAST_Z))
    # A move is news as far as this metric never went so far before, and as far as it lasts.
    rivals = sum(gap > _NEAR * effect for gap in gaps) / len(gaps)
    doubt = _BLIP + _OWN_RIVALS * rivals + _PEER_RIVALS * habit.share_beyond(_NEAR * effect)
    out = sum(sign * (value - usual) > effect / 3 for value in values[start:stop])
    rarity = (out / (stop - start)) ** 2 * out / (out + doubt)
    strength = math.sqrt(min(effect, 4.0) * clarity) * rarity
    if _is_habit(values[:start], usual + sign * _NEAR * effect, sign, stop - start):
        strength *= _AS_EVER
    return Step(start, stop, sign * effect, strength * (1 if stop == len(values) else _ENDED))
