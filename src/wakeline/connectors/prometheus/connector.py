"""The prometheus connector."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from wakeline.connectors import conventions as names
from wakeline.connectors.base import Page, Poll, PollConnector, Record
from wakeline.connectors.prometheus.config import PrometheusConfig, prometheus_api
from wakeline.connectors.prometheus.discovery import discover_metrics
from wakeline.connectors.prometheus.samples import Result, SampleReader
from wakeline.connectors.query_api import QueryApi, QueryApiConfig
from wakeline.model.durations import DAY, MILLISECOND, SECOND, Micros
from wakeline.model.errors import RemoteError
from wakeline.model.times import iso
from wakeline.model.values import one_line
from wakeline.net.client import Http

_LONGEST_FILL = DAY
_POINTS_A_FILL = 720  # for each series; a longer gap is filled at a wider step
_SAMPLES_A_PAGE = 10_000
_OF_THE_QUERY = (400, 422)  # any other failure is the server's, and would meet every query


class Prometheus(PollConnector[PrometheusConfig]):
    title = "Prometheus"
    description = "Evaluates PromQL on a schedule, and stores one event per series."
    config_model = PrometheusConfig
    own_labels = (*names.ENTITY_LABELS, names.METRIC, names.SERIES)
    own_numbers: tuple[str, ...] = (names.VALUE,)
    key_label = names.SERVICE

    def __init__(self, source: str, config: PrometheusConfig) -> None:
        super().__init__(source, config)
        self._readers = [SampleReader(query, config.default_key) for query in config.queries]
        self.own_numbers = tuple(dict.fromkeys([names.VALUE, *(q.field for q in config.queries)]))

    def stream(self) -> str:
        return self.config.server_and_tenant()

    async def poll(self, poll: Poll) -> AsyncGenerator[Page]:
        """The cursor holds the time at which each query was last evaluated."""
        api = prometheus_api(self.config, poll.http)
        now = poll.clock.now() // MILLISECOND * MILLISECOND
        last = {one.name: (poll.cursor or {}).get(one.name, now) for one in self._readers}
        reached = dict(last)
        latest: list[Record] = []
        failures: list[RemoteError] = []
        notes: dict[str, Any] = {"series": 0, "not_a_number": 0, "empty_queries": []}
        for reader in self._readers:
            promql = reader.query.promql
            try:
                result = await api.get("query", Result, {"query": promql, "time": _seconds(now)})
                series = [*reader.wanted(result.series())]
            except RemoteError as error:
                if error.transient or error.status not in (None, *_OF_THE_QUERY):
                    raise
                failures.append(
                    RemoteError(f"{one_line(promql, 200)}: {error}", status=error.status)
                )
                continue
            if result.result_type != "matrix":
                async for records, until in _fill(api, reader, last, now, len(series), poll):
                    last[reader.name] = until
                    yield Page(records, dict(last), poll.clock.now() - SECOND, caught_up=False)
            records = await asyncio.to_thread(reader.latest, series, now)
            latest += records
            reached[reader.name] = now
            notes["series"] += len(records)
            notes["not_a_number"] += len(series) - len(records)
            notes["empty_queries"] += [] if series else [promql]
        if api.warnings:
            notes["warnings"] = [one_line(warning, 300) for warning in api.warnings[:5]]
        # A dry run reads one page, and must show the failure.
        if not (failures and poll.cursor is None and not latest):
            yield Page(latest, reached, forget_before=now, notes=notes)
        if failures:
            raise failures[0]

    @classmethod
    async def discover(cls, config: dict[str, Any], http: Http) -> dict[str, Any]:
        return await discover_metrics(QueryApiConfig.part_of(config), http)


async def _fill(
    api: QueryApi,
    reader: SampleReader,
    last: dict[str, Micros],
    now: Micros,
    series: int,
    poll: Poll,
) -> AsyncGenerator[tuple[list[Record], Micros]]:
    """What the missed polls would have stored, in parts, each with the time that it reaches."""
    since = last[reader.name]
    if now - since > _LONGEST_FILL:
        poll.problems.note(
            "unfilled_gap", f"only the last day is filled, not all since {iso(since)}"
        )
        since = now - _LONGEST_FILL
    step = max(poll.interval, (now - since) // _POINTS_A_FILL) // MILLISECOND * MILLISECOND
    times = range(since + step, now - step // 2, step)
    points = max(1, _SAMPLES_A_PAGE // max(series, 1))
    for first in range(0, len(times), points):
        part = times[first : first + points]
        span = {"start": _seconds(part[0]), "end": _seconds(part[-1]), "step": _seconds(step)}
        try:
            result = await api.get("query_range", Result, {"query": reader.query.promql, **span})
            records = await asyncio.to_thread(reader.past, result.series())
        except RemoteError as error:
            # The present matters more than the gap, so it does not wait for another try.
            poll.problems.note("unfilled_gap", f"since {iso(part[0])}: {error}")
            return
        yield records, part[-1]


def _seconds(time: Micros) -> str:
    return f"{time // SECOND}.{time % SECOND // MILLISECOND:03d}"
