"""Templates into HTML. Everything is escaped, and nothing that a user wrote is marked safe."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from wakeline import __version__
from wakeline.console import charts, display, service_map
from wakeline.console.assets import asset_url
from wakeline.console.visit import HtmlPage, Visit, explore_url, url

PIECES_GO_HERE = Markup("<!-- pieces -->")  # which no escaped text can spell
_TEMPLATES = Environment(
    loader=PackageLoader("wakeline.console"),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= display.FILTERS
_TEMPLATES.globals |= {
    "url": url,
    "explore_url": explore_url,
    "asset": asset_url,
    "version": __version__,
    "draw": charts,
    "service_map": service_map,
}


def render(visit: Visit, page: HtmlPage) -> str:
    deps = visit.call.deps
    return _TEMPLATES.get_template(page.template).render(
        visit=visit,
        now=deps.clock.now(),
        auth_is_on=deps.keyring.enforced,
        can_edit=visit.caller.has("admin"),
        can_respond=visit.caller.has("respond"),
        pieces_go_here=page.pieces and PIECES_GO_HERE,
        **page.context,
    )
