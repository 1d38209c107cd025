"""What a run leaves in its directory: the periods with their true causes, and the wakes."""

import msgspec


class Cause(msgspec.Struct):
    name: str
    keys: list[str]  # a suspect under any of these is this cause
    evidence: list[str]  # regular expressions, all of which the first suspect must match


class Period(msgspec.Struct):
    """A fault with the recovery after it, or a calm. Times are epoch seconds."""

    name: str
    began: float
    broken: float  # from here on the fault was in effect; a deploy takes a while
    repaired: float
    ended: float
    causes: list[Cause]
    firings: list[str]  # as `trigger key`
    fix: str = ""
    repeats: str = ""  # the name of an earlier fault


class Wake(msgspec.Struct):
    received: float
    body: dict


class Recording(msgspec.Struct):
    periods: list[Period] = []
    wakes: list[Wake] = []

    def wakes_in(self, period):
        return [wake for wake in self.wakes if period.began <= wake.received < period.ended]

    def save(self, home):
        _write(home / "periods.json", self.periods)
        (home / "wakes").mkdir(exist_ok=True)
        for number, wake in enumerate(self.wakes, 1):
            _write(home / f"wakes/{number:03}.json", wake)

    @classmethod
    def load(cls, home):
        periods = msgspec.json.decode((home / "periods.json").read_bytes(), type=list[Period])
        paths = sorted(home.glob("wakes/*.json"))
        return cls(periods, [msgspec.json.decode(path.read_bytes(), type=Wake) for path in paths])


def _write(path, value):
    path.write_bytes(msgspec.json.format(msgspec.json.encode(value)))
