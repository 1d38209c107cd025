"""Detectors turn readings into evidence. To add one, write its module and list it here."""

from collections.abc import Callable, Iterable

from wakeline.briefing.detectors import (
    alerts,
    changes,
    exits,
    failures,
    lines,
    load,
    locks,
    segments,
    shifts,
    states,
    traces,
    volume_drops,
)
from wakeline.briefing.evidence import Evidence
from wakeline.briefing.reading.readings import Readings

# By what each looks for, which a briefing names if the detector fails.
DETECTORS: dict[str, Callable[[Readings], Iterable[Evidence]]] = {
    "errors": failures.detect,
    "new and missing lines": lines.detect,
    "silences": volume_drops.detect,
    "alerts": alerts.detect,
    "processes that died": exits.detect,
    "deploys and rare events": changes.detect,
    "locks": locks.detect,
    "states and versions": states.detect,
    "failure rates by label": segments.detect,
    "failing and slow traces": traces.detect,
    "added load": load.detect,
    "shifted numbers": shifts.detect,  # last, as it is the likeliest to use up the time
}
