"""What a Prometheus has, and a config that would read it."""

import re
from collections.abc import Iterator
from typing import Any

from wakeline.connectors.prometheus.config import prometheus_api
from wakeline.connectors.query_api import QueryApiConfig
from wakeline.model.secrets import mask_url
from wakeline.net.client import Http

_MOST_LISTED = 5000
_MOST_OF_A_KIND = 5
_OF_THE_TOOLS = re.compile(r"(?:prometheus|promhttp|alertmanager|go|python|net_conntrack|scrape)_")
_LATENCY = re.compile(r"(\w*(?:duration|latency)\w*)_bucket")
_COUNTED = re.compile(r"(\w*(?:requests|errors|failures))_total")


async def discover_metrics(config: QueryApiConfig, http: Http) -> dict[str, Any]:
    api = prometheus_api(config, http)
    metrics = await api.get("label/__name__/values", list[str])
    labels = [name for name in await api.get("labels", list[str]) if name != "__name__"]
    by = ", ".join(name for name in ("service", "app", "job") if name in labels) or "job"
    return {
        "summary": f"{len(metrics)} metrics · {len(labels)} labels",
        "catalog": {"metrics": metrics[:_MOST_LISTED], "labels": labels[:_MOST_LISTED]},
        "proposed_config": {"url": mask_url(config.url), "queries": [*_queries(metrics, by)]},
    }


def _queries(metrics: list[str], by: str) -> Iterator[dict[str, str]]:
    """Whether each service is up, how slow it is, and how many requests and errors it counts."""
    yield {"promql": f"avg by ({by}) (up)", "field": "up"}
    own = [name for name in metrics if not _OF_THE_TOOLS.match(name)]
    for found in [*filter(None, map(_LATENCY.fullmatch, own))][:_MOST_OF_A_KIND]:
        promql = f"histogram_quantile(0.95, sum by ({by}, le) (rate({found[0]}[2m])))"
        yield {"promql": promql, "field": f"{found[1]}_p95"}
    for found in [*filter(None, map(_COUNTED.fullmatch, own))][:_MOST_OF_A_KIND]:
        yield {"promql": f"sum by ({by}) (rate({found[0]}[2m]))", "field": f"{found[1]}_per_second"}
