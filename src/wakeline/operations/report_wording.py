"""What a postmortem and a hand-over say alike."""

from wakeline.model import markdown
from wakeline.model.access import ANYONE
from wakeline.model.durations import Micros
from wakeline.model.incidents import Incident
from wakeline.model.records import Record
from wakeline.model.times import to_datetime

_ENDINGS: dict[str | None, str] = {
    "clear": "its conditions were clear",
    "sender": "its sender said that it had recovered",
    "expired": "nothing more was heard of it, so it may not have recovered",
    "superseded": "a new alert began another incident",
    "trigger_changed": "its trigger was paused or changed, so it may not have recovered",
    "trigger_removed": "its trigger was deleted, so it may not have recovered",
}


def moment(instant: Micros) -> str:
    return f"{to_datetime(instant):%Y-%m-%d %H:%M:%S}"


def who(name: str) -> str:
    return markdown.text(name.replace(ANYONE.name, "somebody"))


def is_unclear(record: Record) -> bool:
    """Whether the briefing said that none of its suspects stood out."""
    return bool(record.assessment and record.assessment.verdict == "unclear")


def closed_by(incident: Incident) -> str | None:
    if incident.ending != "user":
        return None
    return next((one.detail for one in reversed(incident.notes) if one.what == "resolved"), None)


def why_it_ended(incident: Incident) -> str:
    """As plain text."""
    if person := closed_by(incident):
        return f"{person.replace(ANYONE.name, 'somebody')} closed it"
    return _ENDINGS.get(incident.ending, "its alerts went to another incident")
