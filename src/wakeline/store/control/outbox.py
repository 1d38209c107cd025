"""Deliveries that wait, and the record of every attempt."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Integer, Select, bindparam, exists, func, insert, select, update

from wakeline.model.durations import Micros
from wakeline.model.events import PROBE
from wakeline.model.firings import Attempt, Delivery, DeliveryState, Firing
from wakeline.model.subscribers import PAGERDUTY
from wakeline.store.control.database import ControlDatabase
from wakeline.store.control.removals import fail_for_the_removed, hold_off_removals
from wakeline.store.control.schema import attempts, deliveries, firings


class AttemptOutcome(NamedTuple):
    delivery: Delivery
    attempt: Attempt
    state: DeliveryState
    next_try_at: Micros | None


class OutboxRows:
    def __init__(self, database: ControlDatabase) -> None:
        self._database = database

    def next_up(self, subscription: str, other_than: Collection[int], limit: int) -> list[Delivery]:
        """The subscription's waiting deliveries, soonest first."""
        wanted = {"lane": subscription, "other_than": list(other_than), "most": limit}
        return self._fetch(_next_up(), wanted)

    def firings_of(self, waiting: Collection[Delivery]) -> dict[str, Firing]:
        if not waiting:
            return {}
        ids = [one.dispatch_id for one in waiting]
        with self._database.read() as connection:
            rows = connection.execute(select(firings).where(firings.c.dispatch_id.in_(ids))).all()
        found = msgspec.convert(rows, list[Firing], from_attributes=True)
        return {one.dispatch_id: one for one in found}

    def record(self, outcomes: Sequence[AttemptOutcome]) -> None:
        tried = [
            msgspec.structs.asdict(one.attempt) | {"delivery": one.delivery.id} for one in outcomes
        ]
        changes = [
            {
                "delivery": delivery.id,
                "state": state,
                "failures": delivery.failures + (state != "delivered"),
                "next_try_at": next_try_at,
                "delivered_at": attempt.at + attempt.took if state == "delivered" else None,
                "error": attempt.error,
            }
            for delivery, attempt, state, next_try_at in outcomes
        ]
        pending = update(deliveries).filter_by(id=bindparam("delivery"), state="pending")
        with self._database.write() as connection:
            connection.execute(insert(attempts), tried)
            connection.execute(pending, changes)

    def queue_again(self, ids: Collection[int], now: Micros) -> None:
        with self._database.write() as connection:
            hold_off_removals(connection)
            lanes = connection.scalars(
                update(deliveries)
                .where(deliveries.c.id.in_(ids))
                .values(state="pending", failures=0, queued_at=now, next_try_at=now)
                .returning(deliveries.c.subscription)
            )
            fail_for_the_removed(connection, lanes)

    def of_firings(self, dispatch_ids: Sequence[str]) -> dict[str, list[Delivery]]:
        query = select(deliveries).where(deliveries.c.dispatch_id.in_(dispatch_ids))
        found: dict[str, list[Delivery]] = {dispatch_id: [] for dispatch_id in dispatch_ids}
        for delivery in self._fetch(query.order_by(deliveries.c.id)):
            found[delivery.dispatch_id].append(delivery)
        return found

    def with_attempts(self, dispatch_id: str) -> dict[Delivery, list[Attempt]]:
        """In one statement, so that a delivery's state is that of its last attempt."""
        tried = [attempts.c[name] for name in Attempt.__struct_fields__]
        query = select(deliveries, *tried).select_from(deliveries.outerjoin(attempts))
        query = query.where(deliveries.c.dispatch_id == dispatch_id)
        found: dict[Delivery, list[Attempt]] = {}
        with self._database.read() as connection:
            for row in connection.execute(query.order_by(deliveries.c.id, attempts.c.id)):
                own = {column.name: row._mapping[column] for column in deliveries.c}
                so_far = found.setdefault(Delivery(**own), [])
                if row.at is not None:
                    so_far.append(Attempt(*row[-len(tried) :]))
        return found

    def latest(self, subscription: str) -> Delivery | None:
        """The newest delivery to the subscription that has been tried."""
        tried = (deliveries.c.state != "pending") | (deliveries.c.failures > 0)
        query = select(deliveries).filter_by(subscription=subscription).where(tried)
        found = self._fetch(query.order_by(deliveries.c.id.desc()).limit(1))
        return found[0] if found else None

    def counts(self) -> defaultdict[str, Counter[DeliveryState]]:
        """How many deliveries each subscription has in each state."""
        columns = deliveries.c.subscription, deliveries.c.state
        found: defaultdict[str, Counter[DeliveryState]] = defaultdict(Counter)
        with self._database.read() as connection:
            for subscription, state, count in connection.execute(
                select(*columns, func.count()).group_by(*columns)
            ):
                found[subscription][state] = count
        found.pop(PROBE, None)
        return found

    def _fetch(self, query: Select[Any], values: Mapping[str, Any] = {}) -> list[Delivery]:
        with self._database.read() as connection:
            return [Delivery(**row) for row in connection.execute(query, values).mappings()]


@cache
def _next_up() -> Select[Any]:
    """Made once, as that takes longer than to run it.

    A notice waits for what came before it in its thread, so "resolved" never comes first.
    In Slack a repeat waits too, as the first message starts the thread.
    In PagerDuty a resolve waits for every wake before it, as a merge may have moved the page.
    """
    notice, earlier, its_delivery = firings.alias(), firings.alias(), deliveries.alias()
    is_held_up = exists().where(
        notice.c.dispatch_id == deliveries.c.dispatch_id,
        notice.c.notice.is_not(None) | (deliveries.c.channel == "slack"),
        (earlier.c.episode == notice.c.episode)
        | ((notice.c.per == "incident") & (earlier.c.incident == notice.c.incident)),
        earlier.c.id < notice.c.id,
        its_delivery.c.dispatch_id == earlier.c.dispatch_id,
        its_delivery.c.subscription == bindparam("lane"),
        its_delivery.c.state == "pending",
    )
    follows_a_page = exists().where(
        notice.c.dispatch_id == deliveries.c.dispatch_id,
        notice.c.notice.is_not(None),
        its_delivery.c.subscription == bindparam("lane"),
        its_delivery.c.id < deliveries.c.id,
        its_delivery.c.state == "pending",
        earlier.c.dispatch_id == its_delivery.c.dispatch_id,
        earlier.c.notice.is_(None),
    )
    return (
        select(deliveries)
        .filter_by(subscription=bindparam("lane"))
        .where(deliveries.c.next_try_at.is_not(None), ~is_held_up)
        .where((deliveries.c.channel != PAGERDUTY) | ~follows_a_page)
        .where(deliveries.c.id.not_in(bindparam("other_than", expanding=True)))
        .order_by(deliveries.c.next_try_at, deliveries.c.id)
        .limit(bindparam("most", type_=Integer))
    )
