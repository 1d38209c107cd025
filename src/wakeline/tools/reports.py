"""A postmortem, a hand-over or the figures, for a model."""

from typing import Literal

from wakeline.model.errors import Invalid
from wakeline.operations import figures, handover, postmortem
from wakeline.operations.context import Call
from wakeline.tools.replies import as_reply, while_they_fit


async def get_report(
    call: Call,
    kind: Literal["postmortem", "handover", "figures"],
    incident_id: str = "",
    last: str = "",
) -> str:
    """An incident's postmortem draft, a shift's hand-over (last 12h), or on-call figures (30d)."""
    if kind == "figures":
        return as_reply(await figures.get_figures(call, last or figures.PERIOD))
    if kind == "handover":
        report = await handover.get_handover(call, last or handover.SHIFT)
    elif incident_id:
        report = await postmortem.get_postmortem(call, incident_id)
    else:
        raise Invalid("is required for a postmortem", field="incident_id")
    lines = report["markdown"].split("\n")
    shown = while_they_fit(lines)
    if left_out := len(lines) - len(shown):
        shown.append(f"… {left_out:,} more lines; the console and the command line have them all")
    return "\n".join(shown)
