"""Dates as languages and logs print them. One with two readings, or a part left over, is refused.

dateutil reads the date and the time of day. Zones are read here, as it takes `UTC -07:00` for UTC
and `GMT+2` for two hours behind it.
"""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil import parser as dateutil_parser

from wakeline.model.errors import Invalid

# The names that stand for one offset only, unlike IST, CST, BST and PST.
_NAMED_HOURS = {
    name: hours
    for hours, names in {
        -10: "HST",
        -9: "AKST",
        -8: "AKDT",
        -7: "PDT MST",
        -6: "MDT",
        -5: "EST",
        -4: "EDT",
        0: "Z UT UTC GMT WET",
        1: "CET WEST WAT",
        2: "CEST EET SAST CAT",
        3: "EEST MSK EAT",
        8: "HKT SGT AWST",
        9: "JST KST",
        9.5: "ACST",
        10: "AEST",
        10.5: "ACDT",
        11: "AEDT",
        12: "NZST",
        13: "NZDT",
    }.items()
    for name in names.split()
}
_TIDYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\s+(?:@\s+)?", " "),
        ("\u2212", "-"),
        (r" m=[+-][\d.]+$", ""),  # Go's monotonic clock
        (r"^(\d\d?/[A-Za-z]{3}/\d{4}):", r"\1 "),  # access logs
        (r"^(\d{4}):(\d\d):(\d\d) ", r"\1-\2-\3 "),
        (r"^(\d{4}-\d\d-\d\d)[-_ T](\d\d)[-.:](\d\d)[-.:](\d\d)", r"\1 \2:\3:\4"),
        (r"(\d:\d\d:\d\d)(?:,|:(?=\d{3}\b))(?=\d)", r"\1."),
    )
]
_TIME_OF_DAY = re.compile(
    r"(?<![\d:+-])\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]\.?m\b\.?)?|(?<![\d:])\d\d? ?[ap]m\b",
    re.IGNORECASE,
)
_REGION = re.compile(r"\[?\b([A-Z][A-Za-z]+(?:/[A-Za-z][\w+-]*){1,2})\]?")
_OFFSET = re.compile(
    r"(?:^|(?<=[ (]))(?:(?:GMT|UTC?) ?)?([+-])(\d\d?)(?::?([0-5]\d))?(?::00)?(?![\d:.])",
    re.IGNORECASE,
)
_DESCRIPTION = re.compile(r"\([^\d()]{6,}\)$")  # as JavaScript writes after an offset
_NAME = re.compile(r"(?<![A-Za-z])[A-Za-z]{1,5}(?![A-Za-z+-])")
_SHORT_DATE = re.compile(r"(?<![\d:])\d\d([/.-])\d\d\1\d\d(?!\d)")
_WORDS = dateutil_parser.parserinfo()


def from_written_date(text: str) -> datetime:
    """Raises Invalid for one with several readings, and ValueError for what is no date."""
    for pattern, replacement in _TIDYING:
        text = pattern.sub(replacement, text)
    zone: tzinfo = UTC
    if time_of_day := _TIME_OF_DAY.search(text):
        zone, rest = _zone_in(text[time_of_day.end() :])
        text = f"{text[: time_of_day.end()]} {rest}"
    moment = _local_time(text)
    if not time_of_day and moment.hour + moment.minute:
        raise ValueError(text)  # some other number was taken for the time
    moment = moment.replace(tzinfo=zone)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise Invalid("is in the hour in which the clocks change; send an offset such as +02:00")
    return moment


def _local_time(text: str) -> datetime:
    def read(filler: int = 1, *, day_first: bool = False, year_first: bool = False) -> datetime:
        default = datetime(2000 + filler, filler, filler, tzinfo=UTC)
        return dateutil_parser.parse(
            text, dayfirst=day_first, yearfirst=year_first, default=default, tzinfos=_no_zone
        )

    moment = read()
    if moment != read(filler=2):
        raise ValueError(text)  # the year, month or day is missing
    if not text[:4].isdigit() and moment != read(day_first=True):
        raise Invalid("could be day/month or month/day; use ISO 8601")
    if _SHORT_DATE.search(text) and moment != read(year_first=True):
        raise Invalid("could have its year first or last; use ISO 8601")
    return moment


def _no_zone(name: str | None, offset: int | None) -> tzinfo:
    if offset or (name and offset is None):
        raise ValueError(name)
    return UTC


def _zone_in(text: str) -> tuple[tzinfo, str]:
    """The zone in what follows the time of day, and the rest, such as a year."""
    region = _REGION.search(text)
    text = _REGION.sub(" ", text, count=1)
    offsets = {_offset(*parts) for parts in _OFFSET.findall(text)}
    if offsets:
        text = _OFFSET.sub(" ", _DESCRIPTION.sub("", text))
    names = [name.upper() for name in _NAME.findall(text) if not _is_of_the_date(name)]
    text = _NAME.sub(lambda name: name[0] if _is_of_the_date(name[0]) else " ", text)
    offsets |= {timedelta(hours=_NAMED_HOURS[name]) for name in names if name in _NAMED_HOURS}
    if len(offsets) > 1:
        raise Invalid("names two different zones; send one offset, such as +02:00")
    rest = re.sub(r"[()\[\]]", " ", text)
    if offsets:
        return timezone(offsets.pop()), rest
    if region:
        try:
            return ZoneInfo(region[1]), rest
        except (ZoneInfoNotFoundError, OSError):
            raise ValueError(region[1]) from None
    if names:
        raise Invalid(
            f"has the zone {names[0]}, which is not unique; send an offset such as +02:00"
        )
    return UTC, rest


def _offset(sign: str, hours: str, minutes: str) -> timedelta:
    return int(f"{sign}1") * timedelta(hours=int(hours), minutes=int(minutes or 0))


def _is_of_the_date(word: str) -> bool:
    return bool(_WORDS.month(word) or _WORDS.weekday(word) is not None or _WORDS.jump(word))
