"""Finding the earlier incidents of a project that look like the one behind a firing."""

from collections.abc import Sequence

from wakeline.model.durations import MINUTE
from wakeline.model.fingerprints import Fingerprint, is_alike
from wakeline.model.firings import Firing
from wakeline.model.records import Record
from wakeline.store.control.records import RecordRows

_AT_ONCE = 2 * MINUTE  # incidents that open together are one outage, and not a repeat


class Precedents:
    """For a batch of one project's firings, which share its queries."""

    def __init__(self, rows: RecordRows, firings: Sequence[Firing]) -> None:
        self._rows = rows
        self._firings = firings
        self._by_key: dict[str, list[tuple[Record, bool]]] = {}

    def __call__(self, index: int, fingerprint: Fingerprint) -> list[Record]:
        firing, key = self._firings[index], fingerprint.key
        if key not in self._by_key:
            self._by_key[key] = self._rows.with_key(firing.project, key)
        opened_at = firing.grounds.opened_at or firing.fired_at
        return [
            record
            for record, is_open in self._by_key[key]
            if record.incident != firing.incident
            and record.opened_at < opened_at - (_AT_ONCE if is_open and not record.teaches else 0)
            # A firing may not be grouped yet, so any open incident may be its own.
            and not (is_open and firing.per == "firing")
            and record.fingerprint
            and is_alike(record.fingerprint, fingerprint)
        ]
