"""The list of subscribers that a trigger's page and a project's page share."""

from wakeline.catalog.specs import SubscriptionSpec
from wakeline.console.forms.form import Form
from wakeline.console.routing import Answer, Pages
from wakeline.console.visit import Redirect, Visit, noted, url
from wakeline.model.errors import RemoteError
from wakeline.operations import subscriptions, trials

pages = Pages()


async def subscribe(visit: Visit, form: Form, page: str) -> Redirect | str | None:
    """A new signing secret is returned, to be shown at once: no redirect may carry it."""
    if form.is_sent:
        with form.showing_errors():
            made = await subscriptions.subscribe(visit.call, SubscriptionSpec(**form.data()))
            if "secret" in made:
                form.fill(None)
                return str(made["secret"])
            notice = (
                "Updated the subscription of that URL." if "existing" in made else "Subscribed."
            )
            return Redirect(page, noted(notice, made))
    return None


@pages.post("/triggers/{name}/test")
async def test_from_trigger(visit: Visit, name: str) -> Answer:
    return await _send_test(visit, url("triggers", name), name)


@pages.post("/projects/{project}/test")
async def test_from_project(visit: Visit, project: str) -> Answer:
    return await _send_test(visit, url("projects", project), None)


@pages.post("/triggers/{name}/unsubscribe")
async def unsubscribe_from_trigger(visit: Visit, name: str) -> Answer:
    return await _unsubscribe(visit, url("triggers", name))


@pages.post("/projects/{project}/unsubscribe")
async def unsubscribe_from_project(visit: Visit, project: str) -> Answer:
    return await _unsubscribe(visit, url("projects", project))


async def _send_test(visit: Visit, page: str, trigger: str | None) -> Redirect:
    try:
        receipt = await trials.send_test(visit.call, visit.field("subscription"), trigger)
    except RemoteError as error:
        return Redirect(page, f"The test was not delivered: {error}", failed=True)
    answer = " ".join(str(part) for part in (receipt["status"], receipt["reply"]) if part)
    return Redirect(page, f"The test was delivered. The reply: {answer}")


async def _unsubscribe(visit: Visit, page: str) -> Redirect:
    await subscriptions.unsubscribe(visit.call, visit.field("subscription"))
    return Redirect(page, "Removed the subscriber.")
