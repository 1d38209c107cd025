"""What the outside world did and saw, against what the server holds."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field


@dataclass
class Holdings:
    """What a server has: events by source and `id`, and firings."""

    events: defaultdict = field(default_factory=lambda: defaultdict(Counter))
    firings: list = field(default_factory=list)

    @classmethod
    async def of(cls, http, sources):
        held = cls()
        query = {"sources": ",".join(sources)}
        async with http.stream("GET", "/api/events/export", params=query) as reply:
            async for line in reply.raise_for_status().aiter_lines():
                event = json.loads(line)
                held.events[event["source"]][event["text"]] += 1
        query = {"limit": 500}
        while page := (await http.get("/api/activity/dispatches", params=query)).json():
            held.firings += page
            query["before"] = page[-1]["dispatch_id"]
        return held


class Ledger:
    """An event is known by its text, which is unique in its source."""

    def __init__(self):
        self.offered = defaultdict(set)  # by source: may be stored, once
        self.owed = defaultdict(set)  # by source: must be stored
        self.due = set()  # the pairs of trigger and key that must fire, once
        self.bodies = defaultdict(set)  # by dispatch id, of every attempt
        self.accepted = {}  # by subscriber: the dispatch ids that it answered with 200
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
        broken["dispatches of no firing"] = set(self.bodies) - ids
        broken["dispatches with two bodies"] = [i for i in ids if len(self.bodies.get(i, ())) > 1]
        broken["firings not shown as delivered"] = [
            one["dispatch_id"] for one in held.firings if one["delivered"] != len(self.accepted)
        ]
        for subscriber, accepted in self.accepted.items():
            broken[f"firings not delivered to {subscriber}"] = ids - accepted
        return [
            f"{what}: {len(cases)}, such as {sorted(cases)[:3]}"
            for what, cases in broken.items()
            if cases
        ]


def _repeated(counts):
    return [one for one, count in counts.items() if count > 1]
