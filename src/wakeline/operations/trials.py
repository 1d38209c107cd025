"""Trying things out, with nothing stored: a webhook's mapping, and a subscriber's endpoint."""

import uuid

from msgspec.structs import replace

from wakeline.briefing.request import Briefing
from wakeline.catalog.entries import Subscription, Trigger
from wakeline.catalog.sources import build_connector
from wakeline.catalog.specs import SourceSpec
from wakeline.connectors.base import Push, PushConnector
from wakeline.delivery.dispatch import dispatch_body, notice_body
from wakeline.ingest.mapping import Mapper
from wakeline.model.errors import Invalid, NotFound
from wakeline.model.firings import TEST_KIND, Firing, Grounds
from wakeline.model.problems import Problems
from wakeline.operations.connectors import show_preview
from wakeline.operations.context import Call, Json


async def preview_push(call: Call, spec: SourceSpec, sample: str) -> Json:
    """The events that a push source, saved or not, would make of this body."""
    call.caller.require("admin")
    connector = build_connector(call.catalog, spec)
    if not isinstance(connector, PushConnector):
        raise Invalid(f"{spec.connector} is polled, so nothing is posted to it", field="connector")

    def read() -> Json:
        body, problems = sample.encode(), Problems()
        try:
            records = list(connector.records(Push(body, body, {}), problems))
        except Invalid as error:
            raise Invalid(str(error), field="sample") from None
        events = Mapper(connector.view(), 0).events(records, problems, call.deps.clock.now())
        return show_preview(events, problems)

    return await call.deps.readers.run(read)


async def send_test(call: Call, subscription_id: str, trigger: str | None = None) -> Json:
    """One signed attempt, which is no firing. Raises RemoteError if it is not acknowledged."""
    call.caller.require("admin")
    deps, subscription = call.deps, call.catalog.get(Subscription, subscription_id)
    if trigger := trigger or subscription.trigger:
        watched = call.catalog.get(Trigger, trigger)
        if subscription not in call.catalog.all_subscribers(watched):
            raise NotFound(f"{subscription_id[:40]!r} is not a subscriber of {trigger!r}")
        project, subject = call.project(watched.spec.project), f"the trigger {trigger}"
    else:
        project = call.project(subscription.project)
        subject = f"the project {project.name}"
    now = deps.clock.now()
    grounds = Grounds({}, {}, None, now, deps.writer.head)
    firing = Firing(
        uuid.uuid4().hex, trigger or TEST_KIND, project.id, "test", TEST_KIND, now, grounds
    )
    text = f"This is a test of {subject}, sent from the console. Nothing has fired."
    if (
        subscription.channel != "webhook"
    ):  # the others lay out a briefing, and post a notice as it is
        firing = replace(firing, notice=TEST_KIND, body=notice_body(firing, text))
    else:
        firing = replace(firing, body=dispatch_body(firing, Briefing(text, {}), agents=()))
    receipt = await deps.outbox.channels[subscription.channel].send(subscription, firing)
    return {"ok": True, "status": receipt.status, "reply": receipt.reply}
