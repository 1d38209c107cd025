"""Deliveries that have failed for good, and that nobody has sent again or dismissed."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, func, literal, select, update

from wakeline.model.durations import Micros
from wakeline.model.events import PROBE
from wakeline.model.firings import Recipient
from wakeline.store.control.database import ControlDatabase, insert_into
from wakeline.store.control.removals import fail_for_the_removed, hold_off_removals
from wakeline.store.control.schema import deliveries, firings


class Among(NamedTuple):
    """Narrows the failed deliveries, by each field that is set."""

    subscription: str | None = None
    trigger: str | None = None
    since: Micros | None = None  # when it fired
    upto: int | None = None  # a delivery's id
    project: str | None = None


class FailedDelivery(NamedTuple):
    id: int
    dispatch_id: str
    subscription: str
    endpoint: str
    error: str
    trigger: str
    key: str
    notice: str | None
    fired_at: Micros


_LISTED = select(*deliveries.c[FailedDelivery._fields[:5]], *firings.c[FailedDelivery._fields[5:]])


class FailedDeliveryRows:
    def __init__(self, database: ControlDatabase) -> None:
        self._database = database

    def newest(self, among: Among, limit: int) -> list[FailedDelivery]:
        query = _LISTED.join_from(deliveries, firings).where(_test(among))
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(deliveries.c.id.desc()).limit(limit))
            return [FailedDelivery(*row) for row in rows]

    def by_subscription(self, among: Among) -> list[tuple[FailedDelivery, int]]:
        """Each subscription's newest failed delivery, and how many it has."""
        counts = select(func.max(deliveries.c.id).label("id"), func.count().label("failed"))
        groups = counts.where(_test(among)).group_by(deliveries.c.subscription).subquery()
        query = _LISTED.add_columns(groups.c.failed).join_from(deliveries, firings)
        query = query.join(groups, groups.c.id == deliveries.c.id).order_by(groups.c.id.desc())
        with self._database.read() as connection:
            return [(FailedDelivery(*row[:-1]), row[-1]) for row in connection.execute(query)]

    def dismiss(self, among: Among) -> int:
        with self._database.write() as connection:
            dismissing = update(deliveries).where(_test(among)).values(state="dismissed")
            return connection.execute(dismissing).rowcount

    def queue(self, among: Among, to: Recipient, now: Micros) -> int:
        """Queue their dispatches for `to`, unless it has them. Returns how many are queued.

        Those that had failed for another subscription are dismissed there.
        """
        composed = select(firings.c.id).filter_by(dispatch_id=deliveries.c.dispatch_id)
        chosen = _test(among) & composed.where(firings.c.body.is_not(None)).exists()
        queued = {
            "subscription": to.subscription,
            "channel": to.channel,
            "endpoint": to.endpoint,
            "state": "pending",
            "failures": 0,
            "queued_at": now,
            "next_try_at": now,
        }
        values = [literal(value, deliveries.c[name].type) for name, value in queued.items()]
        rows = select(deliveries.c.dispatch_id, *values).where(chosen).order_by(deliveries.c.id)
        with self._database.write() as connection:
            hold_off_removals(connection)
            adding = insert_into(connection, deliveries).from_select(["dispatch_id", *queued], rows)
            found = connection.execute(
                adding.on_conflict_do_update(
                    index_elements=["dispatch_id", "subscription"],
                    set_=queued,
                    where=(deliveries.c.state != "pending") & (deliveries.c.state != "delivered"),
                ).returning(deliveries.c.id)
            ).all()
            connection.execute(update(deliveries).where(chosen).values(state="dismissed"))
            fail_for_the_removed(connection, [to.subscription])
            return len(found)


def _test(among: Among) -> ColumnElement[bool]:
    # The test of `error` lets the index of failures be used.
    tests = [deliveries.c.error.is_not(None), deliveries.c.state == "failed"]
    tests.append(deliveries.c.subscription != PROBE)
    if among.subscription:
        tests.append(deliveries.c.subscription == among.subscription)
    if among.upto is not None:
        tests.append(deliveries.c.id <= among.upto)
    if among.trigger or among.project or among.since is not None:
        fired = firings.alias()
        wanted = select(fired.c.dispatch_id).where(fired.c.fired_at >= (among.since or 0))
        if among.trigger:
            wanted = wanted.filter_by(trigger=among.trigger)
        if among.project:
            wanted = wanted.filter_by(project=among.project)
        tests.append(deliveries.c.dispatch_id.in_(wanted))
    return and_(*tests)
