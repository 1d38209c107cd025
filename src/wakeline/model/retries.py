"""The one rule for "try again?", and the one back-off, of polls and deliveries."""

from wakeline.model.durations import HOUR, Micros

LONGEST_BACK_OFF = HOUR


def is_transient(status: int) -> bool:
    return status in (408, 429) or status >= 500


def back_off(failures: int, first: Micros, longest: Micros = LONGEST_BACK_OFF) -> Micros:
    """The wait after this many failures in a row: `first`, then doubling up to `longest`."""
    return min(first << min(failures - 1, 40), max(longest, first))
