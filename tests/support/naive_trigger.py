"""What a trigger means, in the plainest code: every window, every second, from scratch."""

import math
import operator
from dataclasses import dataclass, field
from fractions import Fraction

OPS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le, "==": operator.eq}
AGGREGATES = {
    "count": len,
    "sum": sum,
    "avg": lambda values: Fraction(sum(values), len(values)) if values else None,
    "min": min,
    "max": max,
    "p75": lambda values: sorted(values)[math.ceil(0.75 * len(values)) - 1],
    "ratio": lambda values: Fraction(sum(v > 3 for v in values), len(values)) if values else None,
}


@dataclass(frozen=True)
class Arrived:
    arrival: int
    time: int
    key: str
    value: int


@dataclass
class Naive:
    """Times are in seconds. A `ratio` is the share of values over 3."""

    aggregate: str
    op: str
    threshold: float
    window: int
    lateness: int
    change: bool = False
    cooldown: int = 0
    hold: int = 0
    repeat: int | str | None = None
    resolve_after: int = 0
    storm_wait: int = 0

    def value(self, events, end):
        def over(last):
            values = [e.value for e in events if last - self.window < e.time <= last]
            return AGGREGATES[self.aggregate](values)

        if not self.change:
            return over(end)
        now, before = over(end), over(end - self.window)
        return None if None in (now, before) else now - before

    def look(self, events, key, now):
        """(holds anywhere, holds in the newest, newest end), of the windows with a new event."""
        known = [
            e
            for e in events
            if e.key == key and e.arrival <= now and e.arrival - e.time <= self.lateness
        ]
        reach = self.window * (1 + self.change)
        new = [e.time for e in known if e.arrival == now]
        ends = sorted({e.time for e in known if any(0 <= e.time - time < reach for time in new)})
        values = [self.value(known, end) for end in ends]
        held = [v is not None and OPS[self.op](v, self.threshold) for v in values]
        return (any(held), held[-1], ends[-1]) if ends else None

    def run(self, events, first, last):
        """The wakes, and the incidents' ends, each as sorted (time, key)."""
        return _Run(self).through(events, first, last)


@dataclass
class _Incident:
    gathers_until: int | None
    members: set = field(default_factory=set)
    woke: int | None = None
    owed: int | None = None


class _Run:
    def __init__(self, trigger):
        self.trigger = trigger
        self.since, self.until, self.newest = {}, {}, {}
        self.incidents, self.last_wake = {}, {}
        self.wakes, self.ends = [], []

    def through(self, events, first, last):
        for now in range(first, last + 1):
            self.pass_time(now)
            crossed = set()
            for key in sorted({e.key for e in events if e.arrival == now}):
                if (seen := self.trigger.look(events, key, now)) and self.see(key, now, *seen):
                    crossed.add(self.join(key, now))
            for name in crossed:
                self.try_to_wake(name, now)
            self.resolve(now)
        return sorted(self.wakes), sorted(self.ends)

    def is_member(self, key):
        return any(key in incident.members for incident in self.incidents.values())

    def see(self, key, now, holds, still, newest):
        if holds:
            if self.until.get(key, now) <= now:
                self.since[key], self.newest[key] = now, newest
            self.until[key], self.newest[key] = (
                now + self.trigger.window,
                max(newest, self.newest[key]),
            )
        if not still and key in self.until and newest >= self.newest[key]:
            self.until[key] = min(self.until[key], now)
        return holds and (self.is_member(key) or now >= self.since[key] + self.trigger.hold)

    def join(self, key, now):
        wait = self.trigger.storm_wait
        name = self.storm_of(key, now) if wait else key
        self.incidents.setdefault(name, _Incident(now + wait if wait else None)).members.add(key)
        return name

    def storm_of(self, key, now):
        """No evidence ties these entities, so a latecomer gathers with others into a new storm."""
        storms = self.incidents.items()
        own = [name for name, one in storms if key in one.members]
        gathering = [name for name, one in storms if one.gathers_until]
        cooling = [name for name, at in self.last_wake.items() if now < at + self.trigger.cooldown]
        taken = [*self.incidents, *cooling] if storms else []
        free = [
            name for name in ("spike", *(f"spike #{n}" for n in range(2, 99))) if name not in taken
        ]
        return [*own, *gathering, *free][0]

    def pass_time(self, now):
        for key in sorted(self.until):
            waited = self.until[key] > now == self.since[key] + self.trigger.hold
            if waited and not self.is_member(key):
                self.try_to_wake(self.join(key, now), now)
        for name, incident in self.incidents.items():
            if incident.gathers_until == now:
                incident.gathers_until = None
                self.try_to_wake(name, now)
            elif incident.owed == now and any(self.until[key] > now for key in incident.members):
                self.try_to_wake(name, now)
        self.resolve(now)

    def resolve(self, now):
        for name, incident in list(self.incidents.items()):
            clear_since = max(self.until[key] for key in incident.members)
            if incident.gathers_until is None and now >= clear_since + self.trigger.resolve_after:
                self.ends.append((now, name))
                del self.incidents[name]

    def try_to_wake(self, name, now):
        trigger, incident = self.trigger, self.incidents[name]
        reminds = isinstance(trigger.repeat, int)
        if incident.gathers_until or (incident.woke is not None and trigger.repeat == "never"):
            return
        if incident.woke is not None and reminds and now < incident.woke + trigger.repeat:
            return
        allowed = self.last_wake.get(name, -math.inf) + trigger.cooldown
        if now >= allowed:
            self.wakes.append((now, name))
            incident.woke = self.last_wake[name] = now
            incident.owed = now + trigger.repeat if reminds else None
        elif reminds or incident.woke is None:
            incident.owed = allowed
