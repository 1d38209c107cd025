"""What a trigger knows between two looks, by which the screen can spare it the next one."""

from collections import Counter, defaultdict

from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.store.events.margins import Held
from wakeline.store.events.pressure import Arrivals, Pressure
from wakeline.store.events.windows import Slack
from wakeline.triggers.dormancy import Dormancy


class Headroom:
    def __init__(
        self, slack: Slack, screened: Position, horizon: Micros, *, knows_past: bool = True
    ) -> None:
        """Unless it `knows_past`, the slack is that of empty windows."""
        self.asks_for_past = False
        self._knows_past = knows_past
        self.slack = slack
        self.dormancy = Dormancy()
        self.screened = screened  # no event up to here can lead to a wake
        self.horizon = horizon  # and those are all that arrived before this time
        self.due: Micros | None = None  # when to judge those of them that are of dormant entities
        self.confirmed: tuple[list[Held]] | None = None  # what the screen has found of them
        self._added: Counter[float] = Counter()  # weights, since the slack was measured

    def let_sleep(self, dormancy: Dormancy) -> None:
        """Their events are not weighed, so they count as heavy from now on."""
        self.dormancy = dormancy
        if not dormancy.entities <= self.slack.heavy:
            self.slack = self.slack._replace(heavy=self.slack.heavy | dormancy.entities)

    def needs_past(self, pressure: Pressure) -> bool:
        """Whether it has to ask about these events again, with those before them.

        That takes longer, so a trigger that they may fire by themselves does not wait for it.
        """
        if self._knows_past or self.asks_for_past or not pressure.counts:
            return False
        weights = [*pressure.weights.values(), *(weight for _, weight in pressure.touched.values())]
        self.asks_for_past = max(weights, default=0) < self.slack.room
        return self.asks_for_past

    def absorbs(self, arrivals: Arrivals, pressure: Pressure, lateness: Micros) -> bool:
        """Whether these events need no look now. If they do, the headroom is spent."""
        if self.asks_for_past and arrivals.entities:
            self._knows_past, self.asks_for_past = True, False
            self.slack = self.slack._replace(since=arrivals.oldest)
        slack, dormancy = self.slack, self.dormancy
        if not dormancy.entities.isdisjoint(arrivals.entities):
            if arrivals.last >= dormancy.until or arrivals.delay > lateness:
                return False
            if self.due is None:
                self.due = int(min(arrivals.first + dormancy.wait, dormancy.until))
        if not pressure.counts:
            return True
        weights = defaultdict(float, pressure.weights)
        awake = pressure.touched.keys() - dormancy.entities
        if not awake.isdisjoint(slack.heavy):
            return False
        for lot, weight in map(pressure.touched.__getitem__, awake):
            weights[lot] += weight
        self._added.update(weights)
        heaviest = max((self._added[lot] for lot in weights), default=0)
        is_timely = pressure.oldest >= slack.since and pressure.delay <= lateness
        return is_timely and heaviest < slack.room
