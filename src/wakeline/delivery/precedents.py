"""Finding the earlier incidents of a project that look like the one behind a firing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from wakeline.model.durations import MINUTE, Micros
from wakeline.model.fingerprints import Fingerprint, is_alike
from wakeline.model.firings import Firing
from wakeline.model.records import Record
from wakeline.store.control.records import RecordRows

_AT_ONCE = 2 * MINUTE  # incidents that open together are one outage, and not a repeat


def precedents_of(
    rows: RecordRows, firings: Sequence[Firing], fingerprints: Mapping[int, Fingerprint]
) -> dict[int, list[Record]]:
    """By the index of the firing. The firings are of one series."""
    first = firings[0]
    # A firing may not be grouped yet, so any open incident may be its own.
    open_before = _opened_at(first) - _AT_ONCE if first.per == "incident" else None
    keys = {one.key for one in fingerprints.values()}
    by_key = defaultdict(list)
    for record in rows.with_keys(first.project, keys, open_before):
        if then := record.fingerprint:
            by_key[then.key].append((record, then))
    return {
        index: [
            record
            for record, then in by_key[now.key]
            if record.incident != firings[index].incident
            and record.opened_at < _opened_at(firings[index])
            and is_alike(then, now)
        ]
        for index, now in fingerprints.items()
    }


def _opened_at(firing: Firing) -> Micros:
    return firing.grounds.opened_at or firing.fired_at
