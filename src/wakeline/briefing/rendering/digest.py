"""A briefing in a few lines for a chat message, made from its JSON.

A firing that an earlier release composed may still wait in the outbox, and lacks the newer fields.
"""

from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

_EVENTS_SHOWN = 3
_SUSPECTS_SHOWN = 3
_CHANGES_SHOWN = 3


def why(briefing: Json) -> str:
    """Why it fired, with the last few events that made it fire."""
    cause = briefing["cause"] or {}
    fired = [one for one in briefing["timeline"] if one["fired"]][-_EVENTS_SHOWN:]
    lines = [cause.get("text") or cause.get("condition")]
    lines += [f"Note: {notice}" for notice in briefing["notices"]]
    lines += [f"[{one['source']}] {one['text']}" for one in fired]
    return "\n".join(filter(None, lines))


def findings(briefing: Json) -> str:
    """The alerts, a storm's entities, a schedule's counts, the first suspects, and precedents."""
    paragraphs = (part(briefing) for part in (_alerts, _storm, _counts, _suspects, _earlier))
    return "\n\n".join(filter(None, map("\n".join, paragraphs)))


def _alerts(briefing: Json) -> Iterator[str]:
    return (alert["text"] for alert in briefing.get("alerts", ()))


def _storm(briefing: Json) -> Iterator[str]:
    if storm := briefing.get("storm"):
        names = ", ".join(one["entity"] for one in storm["ranked"])
        yield f"Storm of {storm['entities']}, likeliest origin first: {names}"


def _counts(briefing: Json) -> Iterator[str]:
    for table in briefing["counts"]:
        yield f"Events by {table['label']}: {table['now']} now, {table['before']} before"
        for row in table["rows"]:
            yield f"  {row['value']}: {row['now']} now, {row['before']} before"


def _suspects(briefing: Json) -> Iterator[str]:
    if briefing["suspects"]:
        yield "What changed"
    for place, suspect in enumerate(briefing["suspects"][:_SUSPECTS_SHOWN], start=1):
        yield f"{place}. {suspect['entity']}" + (" (weak lead)" if suspect.get("weak") else "")
        yield from (f"   - {change['text']}" for change in suspect["changes"][:_CHANGES_SHOWN])
        yield from (
            f"   - {name}: {suspect[name]}" for name in ("owner", "runbook") if name in suspect
        )


def _earlier(briefing: Json) -> Iterator[str]:
    if earlier := briefing.get("earlier"):
        yield "Seen before"
        yield from (one["text"] for one in earlier)
