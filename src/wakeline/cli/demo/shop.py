"""What the shop's systems report. Times are epoch seconds, and `now` is when the alert starts.

A deploy of `inventory` makes it lock stock one order line at a time. Only `globex` places orders
with hundreds of lines, so its requests fail in `inventory`, `checkout` and `web`, and the monitor
on `checkout` alerts.
"""

import random
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from typing import Any

Json = dict[str, Any]

HISTORY_SECONDS = 45 * 60
ORDER_EVERY_SECONDS = 3
_BAD_DEPLOY_AGE = 4 * 60
_ROLLOUT_SECONDS = 20
_TIMEOUT_MS = 3000
_BULK_BUYER = "globex"
_CUSTOMERS = ("acme", _BULK_BUYER, "hooli", "initech", "soylent", "umbrella")


class Shop:
    def __init__(self, now: float) -> None:
        self.orders: list[Json] = []
        self._bad_deploy = now - _BAD_DEPLOY_AGE
        self._now = now
        self._next_order = now - HISTORY_SECONDS
        self._random = random.Random(0)
        self._order_ids = count(7001)
        self._alert_ids = count(1)

    def deploys(self) -> list[Json]:
        deploys = (
            (self._now - 38 * 60, "search", "v8.2.0", "Rank by recent sales"),
            (self._now - 11 * 60, "checkout", "v5.14.1", "Reword the gift note"),
            (self._bad_deploy, "inventory", "v2.31.0", "Lock stock rows one by one"),
        )
        return [
            {"time": _iso(time), "service": service, "version": version, "change": change}
            for time, service, version, change in deploys
        ]

    def alert(self, now: float) -> Json:
        number = next(self._alert_ids)
        return {
            "id": number,
            "date": _iso(now),
            "service": "checkout",
            "transition": "Triggered" if number == 1 else "Renotify",
            "title": "Error rate is over 5% on checkout",
        }

    def trade_until(self, now: float) -> list[Json]:
        """Take the orders that are due, and return the log of the requests that they caused."""
        requests: list[Json] = []
        while self._next_order < now:
            requests += self._take_order(self._next_order)
            self._next_order += ORDER_EVERY_SECONDS
        return requests

    def _take_order(self, time: float) -> Iterator[Json]:
        chance, order_id = self._random, next(self._order_ids)
        customer = _CUSTOMERS[order_id % len(_CUSTOMERS)]
        lines = chance.randint(380, 520) if customer == _BULK_BUYER else chance.randint(1, 6)

        def request(service: str, usual_ms: float, message: str, status: int = 200) -> Json:
            return {
                "time": _iso(time),
                "service": service,
                "customer": customer,
                "status": status,
                "latency_ms": round(usual_ms * chance.uniform(1, 1.3)),
                "message": message,
            }

        is_live = time > self._bad_deploy + _ROLLOUT_SECONDS
        reserve_ms = 25 + (9 * lines if is_live and lines > 10 else 0)
        failed = reserve_ms > _TIMEOUT_MS
        yield request("search", 40, "GET /products 200")
        if failed:
            error = f"lock wait timeout on table stock after {lines - 40} of {lines} rows"
            yield request("inventory", reserve_ms, f"POST /reserve 500 {error}", 500)
            yield request("checkout", _TIMEOUT_MS, "POST /checkout 504 inventory timed out", 504)
            yield request("web", _TIMEOUT_MS + 900, "POST /buy 502 checkout timed out", 502)
        else:
            yield request("inventory", reserve_ms, "POST /reserve 200")
            yield request("payments", 110, "POST /charge 200")
            yield request("checkout", 160 + reserve_ms, "POST /checkout 200")
            yield request("web", 260 + reserve_ms, "POST /buy 200")
        self.orders.append(
            {
                "id": order_id,
                "created_at": _iso(time),
                "customer": customer,
                "status": "failed" if failed else "paid",
                "lines": lines,
            }
        )


def _iso(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat()
