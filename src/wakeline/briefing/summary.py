"""What a briefing concludes: its verdict, its headline and its opening sentences."""

from typing import Any

from wakeline.briefing.change import Kind
from wakeline.briefing.request import BriefingRequest
from wakeline.briefing.suspects import Suspect
from wakeline.briefing.wording import safe

_LONGEST = 120


def summarise(request: BriefingRequest, suspects: list[Suspect]) -> dict[str, Any]:
    if not suspects or not suspects[0].stands_out:
        return {"verdict": "no clear cause", "headline": "", "summary": ""}
    first = suspects[0]
    symptom = next((one for one in first.changes if one.kind is not Kind.RARE_EVENT), None)
    event = next((one for one in first.changes if one.kind is Kind.RARE_EVENT), None)
    parts = (
        [symptom.details.get("error", "").partition(":")[0] or symptom.summary] if symptom else []
    )
    parts += [safe(event.example.text)] if event and event.example else []
    headline = safe(f"{first.entity}: {' after '.join(parts)}", _LONGEST)
    return {"verdict": "likely", "headline": headline, "summary": f"Likely cause: {headline}."}
