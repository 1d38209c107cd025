"""What the outside world did and saw, against what the server holds."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.soak.outages import SERVICES


@dataclass
class Holdings:
    """What a server has: events by source and `id`, firings, and incidents."""

    events: defaultdict = field(default_factory=lambda: defaultdict(Counter))
    firings: list = field(default_factory=list)
    wakes: list = field(default_factory=list)  # by incident
    incidents: list = field(default_factory=list)

    @classmethod
    async def of(cls, http, sources):
        held = cls()
        query = {"sources": ",".join(sources)}
        async with http.stream("GET", "/api/events/export", params=query) as reply:
            async for line in reply.raise_for_status().aiter_lines():
                event = json.loads(line)
                held.events[event["source"]][event["text"]] += 1
        for one in await _all_of(http, "/api/activity/dispatches", "dispatch_id"):
            (held.wakes if one["per"] == "incident" else held.firings).append(one)
        held.incidents = await _all_of(http, "/api/incidents", "incident_id")
        return held


async def _all_of(http, path, id_field):
    found, query = [], {"limit": 500}
    while page := (await http.get(path, params=query)).raise_for_status().json():
        found += page
        query["before"] = page[-1][id_field]
    return found


class Ledger:
    """An event is known by its text, which is unique in its source."""

    def __init__(self):
        self.offered = defaultdict(set)  # by source: may be stored, once
        self.owed = defaultdict(set)  # by source: must be stored
        self.due = set()  # the pairs of trigger and key that must fire, once
        self.bodies = defaultdict(set)  # by dispatch id, of every attempt
        self.accepted = {}  # by subscriber: the dispatch ids that it answered with 200
        self.outages = set()  # by their origins: each must be one incident, and resolve
        # By incident, the dispatch ids that the subscriber by incident accepted.
        self.wakes, self.notices = defaultdict(set), defaultdict(set)
        self.surprises = []  # what no fault excuses, such as a 500

    def faults(self, held):
        """Each broken promise, in words."""
        broken = {"unexpected answers": self.surprises}
        for source, offered in self.offered.items():
            stored = held.events[source]
            broken[f"{source}: events lost"] = self.owed[source] - stored.keys()
            broken[f"{source}: events doubled"] = _repeated(stored)
            broken[f"{source}: events never sent"] = stored.keys() - offered
        fired = Counter((firing["trigger"], firing["key"]) for firing in held.firings)
        ids = {firing["dispatch_id"] for firing in held.firings}
        broken["firings missed"] = self.due - fired.keys()
        broken["firings doubled"] = _repeated(fired)
        broken["firings without cause"] = fired.keys() - self.due
        bodies = dict(self.bodies)  # subscribers' threads add to it
        wakes = {wake["dispatch_id"] for wake in held.wakes}
        broken["dispatches of no firing"] = bodies.keys() - ids - wakes
        broken["dispatches with two bodies"] = [i for i, seen in bodies.items() if len(seen) > 1]
        broken["firings not shown as delivered"] = [
            one["dispatch_id"] for one in held.firings if one["delivered"] != len(self.accepted)
        ]
        for subscriber, accepted in self.accepted.items():
            broken[f"firings not delivered to {subscriber}"] = ids - accepted
        return [
            f"{what}: {len(cases)}, such as {sorted(cases)[:3]}"
            for what, cases in (broken | self._of_incidents(held)).items()
            if cases
        ]

    def _of_incidents(self, held):
        ids = {one["incident_id"] for one in held.incidents}
        staged = [one for one in held.incidents if one["origin"] in self.outages]
        whole = {one["origin"] for one in staged if one["entities"] == SERVICES}
        return {
            "incidents that woke nobody": [i for i in ids if not self.wakes.get(i)],
            "incidents that woke twice": [i for i in ids if len(self.wakes.get(i, ())) > 1],
            "wakes of no incident": set(self.wakes) - ids,
            "outages that no incident holds whole": self.outages - whole,
            "outages with two incidents": _repeated(Counter(one["origin"] for one in staged)),
            "outages not resolved": [one["origin"] for one in staged if one["state"] != "resolved"],
            "outages without their one notice": [
                one["origin"]
                for one in staged
                if len(self.notices.get(one["incident_id"], ())) != 1
            ],
        }


def _repeated(counts):
    return [one for one, count in counts.items() if count > 1]
