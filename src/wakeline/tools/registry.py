"""Every tool.

An operation that is declared with `tool=` needs nothing here. The functions listed below shape
their arguments or replies for a model: each is `async (call, ...arguments) -> str`, and its
docstring is its description. A reply is redacted, fits a budget, and says what it left out.
"""

from functools import cache

from wakeline.operations.declaration import AsTool, every_operation
from wakeline.tools import (
    catalog,
    events,
    firings,
    incidents,
    projects,
    reports,
    services,
    sources,
    subscriptions,
)
from wakeline.tools.arguments import SELECTOR, WINDOW
from wakeline.tools.tool import Tool

_NOT_ASKED = ("paused", "projects", "ingest_key", "usual_triggers")
_HINTS = {
    "text": 'Words or "phrases" that must all occur',
    "by": "A label, dotted field, event_type or key_value",
    "window": WINDOW,
    **dict.fromkeys(("selector", "where"), SELECTOR),
}


@cache
def investigating_tools() -> list[Tool]:
    """The built-in agent has these, and no others of Wakeline's. None of them can write."""
    return [
        Tool(events.read),
        Tool(events.search, "reads", AsTool(omit=("include_payload",), hints=_HINTS)),
        Tool(events.get_events),
        Tool(events.stats, "reads", AsTool(hints=_HINTS)),
        Tool(catalog.catalog_list),
        Tool(catalog.catalog_describe),
        Tool(catalog.source_fields),
        Tool(services.services),
        Tool(firings.list_firings),
        Tool(firings.get_firing),
        Tool(incidents.list_incidents),
        Tool(incidents.get_incident),
        Tool(incidents.why),
        Tool(projects.list_findings),
        Tool(projects.get_skill),
    ]


@cache
def every_tool() -> dict[str, Tool]:
    tools = [
        *investigating_tools(),
        Tool(incidents.backtest),
        Tool(reports.get_report),
        Tool(projects.list_skills),
        Tool(projects.list_projects),
        Tool(projects.project_timeline),
        Tool(sources.list_connectors),
        # These two store nothing, but they call any host, so a client should not run them unasked.
        Tool(sources.discover_source, "changes"),
        Tool(sources.test_source, "changes", AsTool(omit=(*_NOT_ASKED, "project", "retention"))),
        Tool(sources.create_source, "changes", AsTool(omit=_NOT_ASKED)),
        Tool(subscriptions.subscribe, "changes"),
        Tool(subscriptions.join_project, "changes"),
        Tool(incidents.regroup_incident, "destroys"),
        *(
            Tool(operation.function, declared.kind, declared.tool)
            for operation in every_operation()
            if (declared := operation.declaration).tool
        ),
    ]
    return {tool.name: tool for tool in tools}
