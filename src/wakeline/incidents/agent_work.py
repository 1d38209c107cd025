"""What agents have made of an incident so far."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from wakeline.catalog.catalog import Entries
from wakeline.catalog.entries import Agent, Trigger
from wakeline.incidents.open_incident import OpenIncident
from wakeline.model.durations import Micros
from wakeline.model.runs import Run
from wakeline.model.values import one_line
from wakeline.store.control.incident_runs import IncidentRun, IncidentRunRows

_FINDING_LENGTH = 2000
_ERROR_LENGTH = 300


@dataclass(frozen=True)
class AgentWork:
    failure: str = ""  # why a person has to look, as a clause
    awaited_since: Micros | None = None  # None if no answer is still to come
    finding: str = ""  # the newest


def agent_work(
    rows: IncidentRunRows, catalog: Entries, project: str, incidents: Sequence[OpenIncident]
) -> dict[str, AgentWork]:
    """By incident. It blocks."""
    woken = rows.woken_by([name for one in incidents for name in one.incident.lineage])
    recorded = rows.recorded_since(project, min(one.incident.opened_at for one in incidents))
    found = {}
    for one in incidents:
        incident = one.incident
        names = {incident.key, *incident.services, *(origin.service for origin in incident.origins)}
        names.update(alert.key for alert in one.alerts.values())
        outside = [r for r in recorded if r.key in names and r.queued_at >= incident.opened_at]
        runs = [run for name in incident.lineage for run in woken.get(name, ())]
        found[one.id] = _work(one, runs, outside[-1:], catalog)
    return found


def _work(
    one: OpenIncident, runs: list[IncidentRun], outside: list[Run], catalog: Entries
) -> AgentWork:
    incident = one.incident
    agents = [a for a in catalog.all(Agent).values() if a.spec.project == incident.project]
    lanes = (agent.lane("agent").name for agent in agents if agent.is_woken_by_incidents)
    woken_at = max((incident.told[lane].at for lane in lanes if lane in incident.told), default=0)
    awaited = [each.woken_at for each in runs if each.run.finished_at is None]
    if woken_at > max((each.woken_at for each in runs if each.key is None), default=0):
        awaited.append(woken_at)  # its run is not stored yet, and will outdate the earlier ones
        runs = [each for each in runs if each.key is not None or each.incident != incident.id]
    ended = [*(run for run in _last_words(runs) if run.finished_at), *outside]
    if not (ended or awaited):
        if not _may_be_answered(one, agents, catalog):
            return AgentWork("no agent was woken for it")
        awaited.append(incident.opened_at)
    ended.sort(key=lambda run: run.finished_at or 0, reverse=True)
    findings = (f"{run.agent}: {run.finding.text}" for run in ended if run.finding)
    finding = next(findings, "")
    return AgentWork(
        next(filter(None, map(_failure, ended)), ""),
        min(awaited, default=None),
        finding if len(finding) <= _FINDING_LENGTH else f"{finding[:_FINDING_LENGTH]}…",
    )


def _last_words(runs: Collection[IncidentRun]) -> Iterator[Run]:
    """The runs of each newest wake or firing, less those that have handed off."""
    newest: dict[tuple[str, str | None], Micros] = {}
    for each in runs:
        series = each.incident, each.key
        newest[series] = max(newest.get(series, 0), each.woken_at)
    parents = {each.run.parent_run_id for each in runs}
    for each in runs:
        if each.woken_at == newest[each.incident, each.key] and each.run.run_id not in parents:
            yield each.run


def _may_be_answered(one: OpenIncident, agents: list[Agent], catalog: Entries) -> bool:
    """By an agent that its firings wake. In a project with no built-in one, by any webhook."""
    known = catalog.all(Trigger)
    triggers = [known[name] for name in {a.trigger for a in one.alerts.values()} if name in known]
    by_incident = catalog.incident_subscribers(one.incident.project)
    woken = [each for each in by_incident if each.name in one.incident.told]
    woken += [each for trigger in triggers for each in catalog.subscribers(trigger)]
    channels = ("agent",) if agents else ("agent", "webhook")
    return any(each.channel in channels and not each.escalates for each in woken)


def _failure(run: Run) -> str:
    finding, who = run.finding, f"the agent {run.agent}"
    if finding is None:
        what = "failed" if run.status == "failed" else "did not run"
        return f"{who} {what}: {one_line(run.error or '', _ERROR_LENGTH)}"
    if finding.inconclusive or finding.verdict == "inconclusive":
        return f"{who} was inconclusive"
    return f"{who} cited no evidence for its finding" if finding.supported is False else ""
