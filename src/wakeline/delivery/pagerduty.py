"""An incident as one alert in PagerDuty, through the Events API v2."""

import asyncio

import msgspec

from wakeline.briefing.wording import safe, shortened
from wakeline.catalog.entries import Subscription
from wakeline.delivery.channel import Receipt
from wakeline.delivery.notification import notification_of
from wakeline.delivery.webhook import post_json
from wakeline.model.errors import RemoteError
from wakeline.model.firings import TEST_KIND, Firing
from wakeline.model.pages import dedup_key
from wakeline.model.subscribers import PagerDutyService
from wakeline.model.times import iso
from wakeline.net.client import Http
from wakeline.net.urls import parse_url
from wakeline.store.control.store import ControlStore

_BRIEFING_LENGTH = 60_000  # at up to 6 bytes a character, within an event's 512 KB


class PagerDutyChannel:
    def __init__(self, http: Http, control: ControlStore, public_url: str | None) -> None:
        self._http = http
        self._control = control
        self._public_url = public_url

    def check(self, url: str) -> str:
        service = PagerDutyService.at(url)
        parse_url(service.events_url)
        self._http.guard.check_literal(service.events_url)
        return service.url

    async def send(self, subscription: Subscription, firing: Firing) -> Receipt:
        service, outline = PagerDutyService.at(subscription.url), firing.grounds.outline
        if firing.notice == TEST_KIND:
            page = f"test_{firing.dispatch_id[:16]}"
        elif outline and firing.incident and firing.notice in (None, "resolved"):
            page = outline.page or firing.incident
        else:
            raise RemoteError("PagerDuty takes only a wake by incident, and its resolve")
        if not firing.notice and await asyncio.to_thread(
            self._is_stale, subscription, firing, page
        ):
            return Receipt(None, "not sent again, as nothing would resolve the page")
        event: dict[str, object] = {
            "routing_key": service.routing_key,
            "dedup_key": dedup_key(page),
        }
        is_over = firing.notice == "resolved"
        event |= {"event_action": "resolve"} if is_over else self._trigger(firing, page)
        return await post_json(
            self._http,
            service.events_url,
            msgspec.json.encode(event),
            {},
            secrets=[service.routing_key],
            public_only=subscription.public_only,
        )

    def _trigger(self, firing: Firing, page: str) -> dict[str, object]:
        said, outline = notification_of(firing, self._public_url), firing.grounds.outline
        details = {
            "about": "\n\n".join(said.lead),
            "briefing": shortened(said.briefing, _BRIEFING_LENGTH),
        }
        payload = {
            # PagerDuty's webhooks may leave out the dedup key, but never the title.
            "summary": f"{said.title} [{dedup_key(page)}]",
            "source": safe((outline and outline.origin.service) or firing.key) or "wakeline",
            "severity": outline.severity if outline else "info",
            "timestamp": iso(firing.fired_at),
            "class": safe(firing.trigger),
            "custom_details": details,
        }
        event: dict[str, object] = {
            "event_action": "trigger",
            "payload": payload,
            "client": "Wakeline",
        }
        if said.link:
            event |= {
                "client_url": said.link,
                "links": [{"href": said.link, "text": "The incident"}],
            }
        return event

    def _is_stale(self, subscription: Subscription, wake: Firing, page: str) -> bool:
        """Whether a user has queued it again after its page was over.

        The outbox holds a resolve behind every other wake, but may have sent it before this one.
        """
        deliveries = self._control.outbox.with_attempts(wake.dispatch_id).items()
        if not any(
            one.queued_at != wake.fired_at or len(attempts) > one.failures
            for one, attempts in deliveries
            if one.subscription == subscription.name
        ):
            return False
        rows = self._control.incidents
        found = rows.get(wake.incident or "")
        while found and found[0].merged_into:
            found = rows.get(found[0].merged_into)
        if found is None or found[0].resolved_at is not None:
            return True
        return found[0].page_of(subscription.name) not in (None, page)
