"""Instants as senders spell them, and as Wakeline shows them."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal

from dateutil import parser as dateutil_parser

from wakeline.model.durations import Micros
from wakeline.model.errors import Invalid

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EPOCH_TEXT = re.compile(r"[0-9]{9,19}(\.[0-9]+)?|[0-9](\.[0-9]+)?[eE]\+?[0-9]{1,2}")
# (exclusive upper bound, microseconds per unit) for seconds, milli-, micro- and nanoseconds.
_EPOCH_UNITS = ((10**11, 10**6), (10**14, 10**3), (10**17, 1), (10**20, Decimal("0.001")))
_ACCESS_LOG_DATE = re.compile(r"^(\d\d/[A-Za-z]{3}/\d{4}):")
_NAME_AFTER_OFFSET = re.compile(r"(?<=[+-]\d{4}) \(?[A-Za-z ]+\)?$")
# "GMT+2" means two hours ahead of UTC to people and to JavaScript; dateutil reads it as behind.
_UTC_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC)(?=[+-]\d)")


def from_datetime(moment: datetime) -> Micros:
    """A time without a zone is taken as UTC."""
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return (moment - _EPOCH) // _MICROSECOND


def to_datetime(instant: Micros) -> datetime:
    return _EPOCH + timedelta(microseconds=instant)


def iso(instant: Micros) -> str:
    return to_datetime(instant).isoformat()


def iso_or_none(instant: Micros | None) -> str | None:
    return None if instant is None else iso(instant)


def parse_time(value: object, field: str | None = None) -> Micros:
    """ISO 8601, an epoch number of any usual unit, or a written date that has one reading."""
    text = str(value).strip()
    try:
        if _EPOCH_TEXT.fullmatch(text):
            return _from_epoch(Decimal(text))
        if not isinstance(value, str) or len(text) > 80:
            raise ValueError(text)
        moment = _from_text(text)
        if not 1 < moment.year < 9999:  # what programs write for "never"
            raise ValueError(text)
        return from_datetime(moment)
    except Invalid as ambiguous:
        raise Invalid(f"{text!r} {ambiguous.message}", field=field) from None
    except (ValueError, ArithmeticError):
        raise Invalid(
            f"{text[:80]!r} is not a time; use ISO 8601 or an epoch number", field=field
        ) from None


def _from_epoch(number: Decimal) -> Micros:
    for bound, micros in _EPOCH_UNITS:
        if 10**8 <= number < bound:
            return int(number * micros)
    raise ValueError(number)


def _from_text(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.upper())
    except ValueError:
        return _from_written_date(text)


def _from_written_date(text: str) -> datetime:
    text = _ACCESS_LOG_DATE.sub(r"\1 ", text)
    text = _UTC_BEFORE_OFFSET.sub("", _NAME_AFTER_OFFSET.sub("", text))

    def read(day_first: bool, filler: int) -> datetime:
        default = datetime(2000 + filler, filler, filler, tzinfo=UTC)
        return dateutil_parser.parse(text, dayfirst=day_first, default=default, tzinfos=_zone)

    moment = read(day_first=False, filler=1)
    if moment != read(day_first=False, filler=2):
        raise ValueError(text)  # the year, month or day is missing
    if not text[:4].isdigit() and moment != read(day_first=True, filler=1):
        raise Invalid("could be day/month or month/day; use ISO 8601")
    return moment


def _zone(name: str | None, offset: int | None) -> tzinfo:
    if offset is None and name:
        raise Invalid(f"has the zone {name}, which is not unique; send an offset such as +02:00")
    return timezone(timedelta(seconds=offset or 0))
