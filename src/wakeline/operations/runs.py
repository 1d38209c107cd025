"""Agents' runs."""

from wakeline.agent.findings import details
from wakeline.model.durations import MILLISECOND
from wakeline.model.runs import Run
from wakeline.model.times import iso, iso_or_none
from wakeline.operations.context import Json


def show_run(run: Run) -> Json:
    took = run.started_at and run.finished_at and run.finished_at - run.started_at
    return {
        "id": run.run_id,
        "agent": run.agent,
        "project": run.project,
        "trigger": run.trigger,
        "dispatch_id": run.dispatch_id,
        "key": run.key,
        "question": run.question,
        "woken_by": run.woken_by,
        "external": run.woken_by == "external",
        "parent_run_id": run.parent_run_id,
        "status": run.status,
        "outcome": run.outcome,
        "reason": run.reason,
        "error": run.error,
        "queued_at": iso(run.queued_at),
        "started_at": iso_or_none(run.started_at),
        "finished_at": iso_or_none(run.finished_at),
        "next_try_at": iso_or_none(run.next_try_at if run.status == "queued" else None),
        "duration_ms": took and took // MILLISECOND,
        "provider": run.provider,
        "model": run.model,
        "rounds": run.rounds,
        "tool_calls": run.tool_calls,
        "input_tokens": run.input_tokens,
        "output_tokens": run.output_tokens,
        "cost_usd": run.cost_usd,
        "event_id": run.event_id,
        "finding": run.finding and run.finding.text,
        **(details(run.finding) if run.finding else {"verdict": None}),
    }
