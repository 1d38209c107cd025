"""A recording against its true causes."""

import math
import re
from itertools import permutations

from rich import box
from rich.console import Console
from rich.table import Table


def _suspects(wake):
    return wake.body["briefing"]["suspects"] if wake else []


def rank(cause, wake):
    """Its place among the wake's suspects, from 1; None if it is not there."""
    places = enumerate(_suspects(wake), 1)
    return next((place for place, suspect in places if suspect["entity"] in cause.keys), None)


def states_evidence(cause, wake):
    if rank(cause, wake) != 1:
        return False
    text = "\n".join(change["text"] for change in _suspects(wake)[0]["changes"])
    return all(re.search(pattern, text, re.IGNORECASE) for pattern in cause.evidence)


def paired(causes, wakes):
    """Each cause with one of the first wakes, or None, in the order that ranks the causes best."""
    first = (wakes + [None] * len(causes))[: len(causes)]
    return max(
        (list(zip(causes, order, strict=True)) for order in permutations(first)),
        key=lambda pairs: sum(1 / (rank(*pair) or math.inf) for pair in pairs),
    )


def miscounted(recording):
    """The periods that did not have one wake for each cause."""
    return [one for one in recording.periods if len(recording.wakes_in(one)) != len(one.causes)]


def recalled(recording, wake):
    """The faults whose incidents the wake says that it looks like."""
    named = {one["incident_id"] for one in wake.body["briefing"].get("earlier", ())}
    return [
        period
        for period in recording.periods
        if named & {one.body["incident_id"] for one in recording.wakes_in(period)}
    ]


def misremembered(recording):
    """The periods whose wake names another fault, or lacks the one that it repeats, or its fix."""
    return [
        period
        for number, period in enumerate(recording.periods)
        for expected in [[one for one in recording.periods[:number] if one.name == period.repeats]]
        if any(
            recalled(recording, wake) != expected
            or any(one.fix not in wake.body["payload"] for one in expected)
            for wake in recording.wakes_in(period)
        )
    ]


def print_table(recording):
    columns = ("Fault", "Firings", "Wakes (expected)", "Cause", "Seconds", "Rank", "Evidence")
    table = Table(*columns, "Looks like", "Title", box=box.MARKDOWN)
    for period in (one for one in recording.periods if one.causes):
        wakes = recording.wakes_in(period)
        counts = (period.name, str(len(period.firings)), f"{len(wakes)} ({len(period.causes)})")
        for cause, wake in paired(period.causes, wakes):
            table.add_row(
                *counts,
                cause.name,
                f"{wake.received - period.broken:.0f}" if wake else "-",
                str(rank(cause, wake) or "-"),
                "yes" if states_evidence(cause, wake) else "no",
                ", ".join(one.name for one in recalled(recording, wake)) if wake else "",
                wake.body.get("title", "-") if wake else "-",
            )
            counts = ("", "", "")
    calms = [one for one in recording.periods if not one.causes]
    firings = sum(len(calm.firings) for calm in calms)
    wakes = sum(len(recording.wakes_in(calm)) for calm in calms)
    table.add_row("calm", str(firings), f"{wakes} (0)")
    Console(width=200, markup=False, highlight=False, emoji=False).print(table)
