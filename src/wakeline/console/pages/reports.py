"""A postmortem's draft, and the hand-over."""

from starlette.responses import Response

from wakeline.console.routing import Answer, Pages
from wakeline.console.visit import HtmlPage, Visit
from wakeline.operations import figures, handover, postmortem

pages = Pages()


@pages.get("/incidents/{incident_id}/postmortem")
async def draft(visit: Visit, incident_id: str) -> Answer:
    found = await postmortem.get_postmortem(visit.call, incident_id)
    if visit.query("download"):
        name = f"postmortem-{found['incident_id']}.md"
        headers = {"content-disposition": f'attachment; filename="{name}"'}
        return Response(found["markdown"], 200, headers, "text/markdown")
    return HtmlPage("incidents/postmortem.html", draft=found)


@pages.get("/handover")
async def last_shift(visit: Visit) -> Answer:
    last, project = visit.query("last", handover.SHIFT), visit.query("project")
    return HtmlPage(
        "incidents/handover.html",
        last=last,
        handover=await handover.get_handover(visit.call, last, project),
    )


@pages.get("/figures")
async def how_it_went(visit: Visit) -> Answer:
    last, project = visit.query("last", figures.PERIOD), visit.query("project")
    found = await figures.get_figures(visit.call, last, project)
    return HtmlPage("incidents/figures.html", last=last, figures=found)
