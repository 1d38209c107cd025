"""The first page: what fired, what is unhealthy, and what is coming in."""

from wakeline.console.routing import Answer, Pages
from wakeline.console.visit import HtmlPage, Redirect, Visit, or_failure, url
from wakeline.model.durations import HOUR
from wakeline.operations import (
    agents,
    charts,
    failed_deliveries,
    figures,
    firings,
    incidents,
    sources,
    status,
    subscriptions,
    triggers,
)
from wakeline.operations.failed_deliveries import FailedFilter

pages = Pages()

_FIRINGS = 6
_SOURCES = 10


@pages.get("/")
async def overview(visit: Visit) -> Answer:
    call = visit.call
    if call.caller.project:
        return Redirect(url("projects", call.caller.project))
    rates = await or_failure(charts.event_rates(call, HOUR))
    by_source = {} if isinstance(rates, str) else rates.by_source
    return HtmlPage(
        "overview.html",
        firings=await firings.list_firings(call, _FIRINGS),
        incidents=await incidents.list_incidents(call, _FIRINGS, state="open"),
        sources=await sources.list_sources(call),
        triggers=await triggers.list_triggers(call),
        subscriptions=await subscriptions.list_subscriptions(call, counted=False),
        agents=(await agents.list_agents(call))["agents"],
        server=await status.health(call.deps, with_deliveries=False),
        failed=(await failed_deliveries.list_failed(call, FailedFilter(), 0))["subscribers"],
        figures=await figures.get_figures(call),
        rates=rates,
        busiest=sorted(by_source.items(), key=lambda pair: -sum(pair[1]))[:_SOURCES],
    )
