"""When a pattern's present episode began, and how unlike its calm that is."""

from itertools import pairwise
from typing import NamedTuple

from wakeline.briefing.detectors.counts import FEW, SURGE, Setting, steepest_rise
from wakeline.briefing.reading.patterns import Pattern
from wakeline.briefing.reading.scope import MIN_BEFORE
from wakeline.briefing.reading.severity import Severity

# What is left of the surprise, by how many episodes as bad there were before.
_AGAIN = (1.0, 0.8, 0.4, 0.1)
_SELDOM = 0.3  # for one or two events of a kind that has come before
_MOST, _OUTAGE = 0.7, 10
_EASILY_MISSED = 0.1  # the chance of so late a start, at which its surprise is halved
_PAUSE = 6  # events that an episode would have had in a gap, so that the gap ends it


class Episode(NamedTuple):
    onset: int  # its first bucket
    last: int
    events: int
    buckets: int  # that hold some
    usual: float  # events a bucket, in the calm
    earlier: int  # episodes as bad
    surprise: float  # 1 for what has never been seen


def episode_of(pattern: Pattern, history: int, setting: Setting) -> Episode | None:
    counts, window = pattern.counts, setting.scope.window_buckets
    if min(counts) >= window:
        return None
    # An alert can come long after the errors began.
    if not (rise := steepest_rise(counts, history, max(window - 1, history // 2))):
        return None
    onset = _start_of_last({b: n for b, n in counts.items() if b <= rise.onset})
    if max(counts) == onset + 1 and history - onset - 2 >= MIN_BEFORE:
        onset += 1  # it began late in that bucket, which therefore holds few
    own = {bucket: count for bucket, count in counts.items() if bucket <= onset}
    events, peak = sum(own.values()), max(own.values())
    last = min(_main_buckets(own))
    is_steady = pattern.severity > Severity.WARNING and 3 * len(own) > onset - last
    if onset >= window and not is_steady:
        return None  # it comes and goes
    # Earlier outages are no part of the calm, unless they are the rule.
    before = {bucket: count for bucket, count in counts.items() if bucket > onset}
    bad = {
        bucket for bucket, count in before.items() if count >= max(min(peak / SURGE, _OUTAGE), 2)
    }
    length = history - onset - 1
    if 2 * len(bad) > length:
        bad = set()
    calm = sum(count for bucket, count in before.items() if bucket not in bad)
    usual = calm / (length - len(bad))
    starts = [bucket for bucket in bad if bucket + 1 not in bad]
    earlier = sum(one >= window for one in starts) + any(one < window for one in starts)
    surprise = _AGAIN[min(earlier, len(_AGAIN) - 1)]
    if calm:
        kept = {bucket: count for bucket, count in counts.items() if bucket not in bad}
        surprise *= _above_the_calm(kept, onset, last, usual, history, setting)
    elif before and events < FEW:
        surprise *= _SELDOM
    elif not before:  # a short history may simply have missed it
        surprise /= 1 + (((onset + 1) / history) ** len(own) / _EASILY_MISSED) ** 2
    return Episode(onset, last, events, len(own), usual, earlier, surprise) if surprise else None


def _main_buckets(counts: dict[int, int]) -> list[int]:
    """Those that hold nearly all the events, without the stray ones around them. Newest first."""
    least = min(FEW, max(counts.values()) / 10)
    main = sorted(bucket for bucket, count in counts.items() if count >= max(2, least))
    is_most = sum(counts[bucket] for bucket in main) >= _MOST * sum(counts.values())
    return main if is_most else sorted(counts)


def _start_of_last(counts: dict[int, int]) -> int:
    """An outage that was over is not the start of this one. A loop's small bursts are."""
    buckets = _main_buckets(counts)
    for newer, older in pairwise(buckets):
        rate = min(FEW, counts[older] + counts.get(older + 1, 0))
        was_an_outage = older + 1 in buckets or counts[older] >= _OUTAGE
        if was_an_outage and (older - newer - 1) * rate >= _PAUSE:
            return newer
    return buckets[-1]


def _above_the_calm(
    counts: dict[int, int], onset: int, last: int, usual: float, history: int, setting: Setting
) -> float:
    events = sum(count for bucket, count in counts.items() if bucket <= onset)
    before = [count for bucket, count in counts.items() if bucket > onset]
    rise = steepest_rise(counts, history, onset)
    if not rise or events < SURGE * usual * (onset - last + 1) or events < 2 * max(before):
        return 0
    burstiness = max(1.0, sum(count**2 for count in before) / sum(before) - usual)
    return min(1.0, setting.strength(rise.evidence / burstiness))
