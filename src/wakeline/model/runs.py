"""An agent's run, and the finding that it ends with."""

import hashlib
import re
import secrets
from typing import Annotated, Literal

import msgspec
from pydantic import AfterValidator

from wakeline.model.durations import Micros
from wakeline.model.errors import Invalid

FINDINGS_SOURCE = "findings"
ABOUT_INCIDENT = "incident_id"  # the label of a question about an incident, which has no entity

Status = Literal["queued", "running", "ok", "failed", "skipped"]
Outcome = Literal["finding", "inconclusive", "failed", "skipped", "queued", "running"]
WokenBy = Literal["trigger", "handoff", "ask", "external"]
Confidence = Literal["high", "medium", "low"]
StepKind = Literal["thought", "tool_call", "tool_result", "correction", "note"]


def _one_word(verdict: str) -> str:
    word = verdict.strip().lower()
    if not re.fullmatch(r"[\w-]{1,40}", word):
        raise Invalid("must be one word of up to 40 letters, digits, _ or -")
    return word


Verdict = Annotated[str, AfterValidator(_one_word)]


class Citation(msgspec.Struct, frozen=True):
    claim: str
    events: list[str]  # the cited ids that held up
    rejected: list[str]  # those that did not

    @property
    def supported(self) -> bool:
        return bool(self.events)


class Finding(msgspec.Struct, frozen=True):
    cause: str
    verdict: str | None = None
    headline: str | None = None
    next_steps: list[str] = []
    confidence: Confidence | None = None
    inconclusive: bool = False
    evidence: list[Citation] | None = None  # None if it was recorded from outside, unchecked

    @property
    def supported(self) -> bool | None:
        return None if self.evidence is None else any(one.supported for one in self.evidence)

    @property
    def text(self) -> str:
        """The finding for people and later briefings. "Inconclusive" or "Unsupported" comes
        first.
        """
        if self.evidence is None:
            return self.cause
        if self.inconclusive:
            lines = [f"Inconclusive: {self.cause}"]
        elif self.supported:
            lines = [f"{self.cause} (confidence: {self.confidence})"]
        else:
            lines = [f"Unsupported: {self.cause}"]
        lines += [
            f"- {one.claim} [{', '.join(one.events) or 'unsupported'}]" for one in self.evidence
        ]
        return "\n".join([*lines, *(f"Next: {step}" for step in self.next_steps)])


class Run(msgspec.Struct, kw_only=True):
    run_id: str
    project: str
    agent: str
    woken_by: WokenBy
    key: str  # the entity; empty for a question about none
    labels: dict[str, str] = {}  # that name the entity
    trigger: str | None = None
    dispatch_id: str | None = None
    parent_run_id: str | None = None
    question: str | None = None
    status: Status = "queued"
    queued_at: Micros
    next_try_at: Micros | None = None  # None once it has ended
    started_at: Micros | None = None
    finished_at: Micros | None = None
    interruptions: int = 0
    failures: int = 0  # of the provider, in a row
    provider: str | None = None
    model: str | None = None
    prompt_hash: str | None = None
    rounds: int = 0
    tool_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    reason: str | None = None  # one word for why it failed or was skipped
    error: str | None = None
    finding: Finding | None = None
    event_id: str | None = None  # of the finding on the entity's timeline

    @property
    def outcome(self) -> Outcome:
        if self.status != "ok":
            return self.status
        return "inconclusive" if self.finding and self.finding.inconclusive else "finding"

    @property
    def setback(self) -> str | None:
        """Why it is neither at work nor done, as the rest of a sentence about it."""
        if self.status == "queued":
            busy = "the agent has as many runs at once as WAKELINE_AGENT_CONCURRENCY allows"
            return f"is waiting: {self.error or busy}"
        fates = {"failed": "failed", "skipped": "was skipped"}
        return f"{fates[self.status]}: {self.error}" if self.status in fates else None


class Step(msgspec.Struct, frozen=True):
    at: Micros
    kind: StepKind
    tool: str | None
    text: str


def new_run_id() -> str:
    return f"run_{secrets.token_hex(8)}"


def run_id_of(dispatch_id: str, agent: str) -> str:
    """Known before the run exists, so that the dispatch can name it."""
    return "run_" + hashlib.blake2b(f"{dispatch_id} {agent}".encode(), digest_size=8).hexdigest()
