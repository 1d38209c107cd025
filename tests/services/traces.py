"""Traces as each service's SDK would export them."""

from collections import defaultdict
from itertools import count

from tests.support.otlp import export, pairs, span

INTERNAL, SERVER, CLIENT, PRODUCER, CONSUMER = 1, 2, 3, 4, 5
_ids = count(1)


class Traces:
    """Times are in seconds from the manual clock's start."""

    def __init__(self):
        self.spans = defaultdict(list)

    def span(self, service, parent=None, kind=SERVER, *, at=-60, failed=False, **attributes):
        own = f"{next(_ids):016x}"
        made = span(
            "query" if kind == CLIENT else "GET /",
            at,
            at + 0.05,
            kind=kind,
            spanId=own,
            traceId=parent["traceId"] if parent else own * 2,
            attributes=pairs({name.replace("_", "."): v for name, v in attributes.items()}),
            **({"parentSpanId": parent["spanId"]} if parent else {}),
            **({"status": {"code": 2}} if failed else {}),
        )
        self.spans[service].append(made)
        return made

    def call(self, caller, address, callee=None, *, at=-60, failed=False, **attributes):
        """Without `callee`, nothing at the address sends spans."""
        root = self.span(caller, at=at)
        client = self.span(
            caller, root, CLIENT, at=at, failed=failed, server_address=address, **attributes
        )
        return self.span(callee, client, at=at, failed=failed) if callee else client

    def exports(self, *services):
        """Takes the waiting spans of these services, or of all."""
        names = services or list(self.spans)
        return [export("traces", *self.spans.pop(name), service=name) for name in names]

    async def post(self, server, *services, source="otlp"):
        for body in self.exports(*services):
            reply = await server.http.post(
                "/v1/traces", json=body, headers={"X-Tares-Source": source}
            )
            assert reply.status_code == 200, reply.text


async def send_shop(server, source="otlp"):
    """`web` calls `cart`, which has a database."""
    await server.source(source, "otlp")
    traces = Traces()
    for failed in (False, False, False, True):
        served = traces.call("web", "10.0.0.7", "cart", failed=failed)
        traces.span("cart", served, CLIENT, server_address="db", db_system="postgresql")
    await traces.post(server, source=source)
