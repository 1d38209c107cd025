"""Which of a source's numbers are read as series."""

import math

from wakeline.briefing import vocabulary
from wakeline.briefing.reading.scope import PAYLOADS, ScannedSource, Scope
from wakeline.briefing.vocabulary import Meaning
from wakeline.model.values import as_number
from wakeline.store.events.series import Numbers

MAX_SERIES = 1_500
_MAX_KEYS = 5_000
_MAX_VALUES = 3_000_000  # exact quantiles hold them all in memory
_MANY_READINGS = 500_000  # which may be of thousands of series
_MAX_PAYLOAD_NUMBERS = 3


def numbers_of(scope: Scope, watched: str | None) -> Numbers:
    """Where a label names the metric, each set of labels is a series, as in Prometheus.

    `watched` is the number that the trigger judges, which no label may hold.
    """
    named = [source for source in scope.sources.values() if source.names_metrics]
    labels = {name for source in named for name in source.labels}
    return Numbers(
        scope.selections(),
        by_labels=[source.name for source in named],
        by_series=[source.name for source in named if source.names_series],
        plain=vocabulary.PLAIN_NUMBERS,
        ignored_labels=sorted(filter(vocabulary.is_per_request, labels)),
        keyless=[name for name, one in scope.sources.items() if one.variety.keys > _MAX_KEYS],
        one_in={
            name: one_in
            for name, source in scope.sources.items()
            if (one_in := math.ceil(read_singly(source) * _per_event(source) / _MAX_VALUES)) > 1
        },
        from_payload={name: in_payload(one, watched) for name, one in scope.sources.items()},
        payloads_one_in={
            name: math.ceil(source.events / PAYLOADS) for name, source in scope.sources.items()
        },
        with_spans=[name for name, source in scope.sources.items() if source.has_many_spans],
        has_many_metrics=sum(map(read_singly, named)) > _MANY_READINGS,
    )


def read_singly(source: ScannedSource) -> int:
    """About how many of its events have numbers that no rollup holds. Metrics are never in one."""
    if not source.names_metrics:
        return source.events - source.rolled_up
    return source.events - min(source.rolled_up, source.spans)


def _per_event(source: ScannedSource) -> int:
    return 1 if source.names_series else len(source.numbers)


def in_payload(source: ScannedSource, watched: str | None = None) -> list[str]:
    telling = [
        name
        for name, value in source.undeclared.items()
        if not source.names_series
        and as_number(value) is not None
        and vocabulary.meaning_of(name) not in (Meaning.TRAFFIC, Meaning.OTHER)
        and vocabulary.is_quantity(name)
    ]
    names = [watched] if watched and watched in source.undeclared else []
    return list(dict.fromkeys(names + telling))[:_MAX_PAYLOAD_NUMBERS]
