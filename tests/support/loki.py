"""A loopback server that follows Loki's documented API."""

import re

from tests.support.mock_http import Reply

CART, SEARCH = {"service_name": "cart"}, {"app": "search", "environment": "prod"}


class Loki:
    """`query_range`: the start is included, the end is not, and only a stream is sorted."""

    def __init__(self, server):
        self.server, self.entries, self.fail_at = server, [], None
        self.mock = server.mock(self.answer)

    def push(self, line, ago=1, stream=CART):
        self.entries.append((self.server.clock.now() * 1000 - round(ago * 10**9), line, stream))

    async def follow(self, **config):
        await self.server.source("logs", "loki", url=self.mock.url, query='{a=~".+"}', **config)
        return await self.server.polled("logs", 1)

    def answer(self, request):
        asked = request.query
        assert request.path.startswith("/loki/api/v1/query_range?")
        assert asked["direction"] == "forward"
        if len(self.mock.requests) == self.fail_at:
            return Reply(503)
        filters = re.findall(r'([|!])= "([^"]*)"', asked["query"])
        found = [
            (time, line, stream)
            for time, line, stream in sorted(self.entries, key=lambda entry: entry[0])
            if int(asked["start"]) <= time < int(asked["end"])
            and all((text in line) == (sign == "|") for sign, text in filters)
        ][: int(asked["limit"])]
        if sum(len(line) for _, line, _ in found) > 10_000:
            return Reply(
                500,
                "rpc error: code = ResourceExhausted desc = grpc: received message larger than max",
            )
        result = [
            {"stream": one, "values": [[str(t), line] for t, line, of in found if of is one]}
            for one in (SEARCH, CART)
        ]
        return {"status": "success", "data": {"resultType": "streams", "result": result}}
