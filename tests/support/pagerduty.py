"""PagerDuty's Events API v2 on loopback, after its documentation."""

from tests.support.mock_http import MockServer, Reply
from tests.support.server import eventually

KEY = "0123456789abcdef0123456789abcdef"
ALERTING = {"aggregate": "max", "field": "firing", "predicate": "> 0", "window": "1m"}


class PagerDuty(MockServer):
    """`refuses` gives the status with which to turn an event away, if any."""

    def __init__(self, key=KEY):
        super().__init__(self.enqueue)
        self.key, self.events, self.open, self.pages = key, [], set(), []
        self.refuses = lambda event: None
        self.subscriber = f"pagerduty+http://{key}@127.0.0.1:{self.port}"

    def enqueue(self, request):
        event = request.json
        if status := self.refuses(event):
            return Reply(status, {"status": "refused", "routing_key": event["routing_key"]})
        if not self._is_valid(request, event):
            return Reply(400, {"status": "invalid event"})
        self.events.append(event)
        if event["event_action"] == "resolve":
            self.open.discard(event["dedup_key"])
        elif event["dedup_key"] not in self.open:
            self.open.add(event["dedup_key"])
            self.pages.append(event["payload"])
        return Reply(202, {"status": "success", "dedup_key": event["dedup_key"]})

    def _is_valid(self, request, event):
        payload = event.get("payload", {})
        is_complete = event["event_action"] == "resolve" or (
            event["event_action"] == "trigger"
            and 0 < len(payload["summary"]) <= 1024
            and payload["source"]
            and payload["severity"] in ("critical", "error", "warning", "info")
        )
        is_ours = (request.path, event["routing_key"]) == ("/v2/enqueue", self.key)
        return is_complete and is_ours and len(event["dedup_key"]) <= 255

    @property
    def actions(self):
        return [event["event_action"] for event in self.events]


async def add_pager(server, key=KEY, **options):
    server.mocks.append(pager := PagerDuty(key))
    pager.subscription = await server.post("/subscribe", {"url": pager.subscriber, **options})
    return pager


async def watch_alerts(server):
    await server.source("alerts", "alertmanager")
    await server.source("pagerduty", "pagerduty")
    await server.trigger("alerts", ["alerts", "pagerduty"], ALERTING)


async def alert(server, name, service, severity="critical", status="firing"):
    labels = {"alertname": name, "service": service, "severity": severity}
    sent = {"status": status, "labels": labels, "fingerprint": f"{name} {service}"}
    await server.send({"alerts": [sent]}, "alerts")
    await server.judged()


async def incident_of(server, service):
    await server.judged()
    found, *_ = await server.get(f"/api/incidents?service={service}")
    return f"/api/incidents/{found['incident_id']}"


async def settled(server):
    """Returns once all that is due by now has been decided and delivered."""
    await server.judged()
    await server.deps.grouper.catch_up(server.deps.catalog_manager.current.project(None).id)
    counts = server.deps.control.outbox.counts
    await eventually(lambda: not any(one["pending"] for one in counts().values()))
