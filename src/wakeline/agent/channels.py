"""The agent's two places in the outbox: being woken by a firing, and reporting a run's end."""

import asyncio
from collections.abc import Callable

import msgspec

from wakeline.agent.findings import details
from wakeline.agent.runner import Runner
from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Agent, Subscription
from wakeline.delivery.channel import OwnChannel, Receipt
from wakeline.delivery.dispatch import read_dispatch
from wakeline.delivery.webhook import post_json
from wakeline.model.clock import Clock
from wakeline.model.durations import SECOND
from wakeline.model.errors import RemoteError
from wakeline.model.firings import Firing
from wakeline.model.runs import Run, run_id_of
from wakeline.model.times import iso_or_none
from wakeline.model.triggers import TriggerSpec
from wakeline.net.client import Http
from wakeline.store.control.runs import RunRows


class WakeChannel(OwnChannel):
    """Delivered means that the run is stored. It then outlives the lane, and any restart."""

    def __init__(self, runner: Runner, catalog: Callable[[], Catalog], clock: Clock) -> None:
        self._runner = runner
        self._catalog = catalog
        self._clock = clock

    async def send(self, subscription: Subscription, firing: Firing) -> Receipt:
        run = Run(
            run_id=run_id_of(firing.dispatch_id, subscription.target),
            project=firing.project,
            agent=subscription.target,
            woken_by="trigger",
            key=firing.key,
            labels=self._labels(firing),
            trigger=firing.trigger,
            dispatch_id=firing.dispatch_id,
            queued_at=self._clock.now(),
        )
        await self._runner.enqueue(run)
        return Receipt(None, run.run_id)

    def _labels(self, firing: Firing) -> dict[str, str]:
        labels = dict(firing.grounds.selector)
        if key := labels.pop("key_value", None):
            trigger = TriggerSpec.model_validate(firing.grounds.trigger)
            if label := trigger.key_field or self._catalog().entity_label(trigger.sources):
                labels[label] = key
        return labels


class ReportChannel(OwnChannel):
    def __init__(self, runs: RunRows, catalog: Callable[[], Catalog], http: Http) -> None:
        self._runs = runs
        self._catalog = catalog
        self._http = http

    async def send(self, subscription: Subscription, firing: Firing) -> Receipt:
        agent = self._catalog().all(Agent).get(subscription.target)
        run_id = run_id_of(firing.dispatch_id, subscription.target)
        run = await asyncio.to_thread(self._runs.get, run_id)
        if not (agent and agent.spec.webhook_url and run):
            raise RemoteError("the agent no longer has a webhook_url")
        spec = agent.spec
        token = spec.webhook_token and spec.webhook_token.get_secret_value()
        return await post_json(
            self._http,
            agent.spec.webhook_url,
            msgspec.json.encode(_report(run, firing, spec.webhook_key_label)),
            {"Authorization": f"Bearer {token}"} if token else {},
            secrets=spec.secrets(),
        )


def _report(run: Run, firing: Firing, key_label: str | None) -> dict[str, object]:
    labels = run.labels
    if key_label and key_label not in labels:
        timeline = (msgspec.json.decode(read_dispatch(firing).briefing) or {}).get("timeline", [])
        fired = [entry["labels"] for entry in timeline if entry.get("fired")]
        if values := [one[key_label] for one in fired if key_label in one]:
            labels = labels | {key_label: values[-1]}
    report: dict[str, object] = {
        "event": "finding" if run.finding else "skipped",
        "status": run.status,
        "agent": run.agent,
        "trigger": run.trigger,
        "key": labels.get(key_label or "", run.key),
        "labels": labels,
        "run_id": run.run_id,
        "dispatch_id": run.dispatch_id,
    }
    if run.finding is None:
        return report | {"reason": run.reason, "message": run.error}
    return report | {
        "finding": run.finding.text,
        **details(run.finding),
        "event_id": run.event_id,
        "model": run.model,
        "rounds": run.rounds,
        "tool_calls": run.tool_calls,
        "usage": {"input_tokens": run.input_tokens, "output_tokens": run.output_tokens},
        "cost_usd": run.cost_usd,
        "started_at": iso_or_none(run.started_at),
        "finished_at": iso_or_none(run.finished_at),
        "duration_s": ((run.finished_at or 0) - (run.started_at or 0)) / SECOND,
        "prompt_hash": run.prompt_hash,
    }
