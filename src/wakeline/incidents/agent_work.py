"""What agents have made of an incident so far."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from wakeline.catalog.catalog import Entries
from wakeline.catalog.entries import Agent, Subscription, Trigger
from wakeline.incidents.open_incident import OpenIncident
from wakeline.model.durations import Micros
from wakeline.model.incidents import Incident
from wakeline.model.runs import Run
from wakeline.model.values import one_line
from wakeline.store.control.incident_runs import IncidentRun, IncidentRunRows

_FINDING_LENGTH = 2000
_ERROR_LENGTH = 300


@dataclass(frozen=True)
class AgentWork:
    failure: str = ""  # why a person has to look, as a clause
    failed_at: Micros = 0
    awaited_since: Micros | None = None  # None if no answer is still to come
    finding: str = ""  # the newest


def agent_work(
    rows: IncidentRunRows, catalog: Entries, project: str, incidents: Sequence[OpenIncident]
) -> dict[str, AgentWork]:
    """By incident. It blocks. In a project with no built-in agent, any webhook may be one."""
    woken = rows.woken_by([name for one in incidents for name in one.incident.lineage])
    since = min(one.incident.opened_at for one in incidents)
    recorded = {run.key: run for run in rows.recorded_since(project, since)}  # each key's newest
    agents = [one for one in catalog.all(Agent).values() if one.spec.project == project]
    lanes = [agent.lane("agent").name for agent in agents if agent.is_woken_by_incidents]
    channels = ("agent",) if agents else ("agent", "webhook")

    def may_answer(subscribers: list[Subscription]) -> set[str]:
        return {one.name for one in subscribers if one.channel in channels and not one.escalates}

    @cache
    def wakes_an_agent(trigger: str) -> bool:
        known = catalog.all(Trigger).get(trigger)
        return bool(known and may_answer(catalog.subscribers(known)))

    by_incident = may_answer(catalog.incident_subscribers(project))
    found = {}
    for one in incidents:
        incident = one.incident
        names = {incident.key, *incident.services, *(origin.service for origin in incident.origins)}
        names.update(alert.key for alert in one.alerts.values())
        outside = [recorded[name] for name in names & recorded.keys()]
        outside = [run for run in outside if run.queued_at >= incident.opened_at]
        runs = [run for name in incident.lineage for run in woken.get(name, ())]
        is_expected = not by_incident.isdisjoint(incident.told) or any(
            wakes_an_agent(alert.trigger) for alert in one.alerts.values()
        )
        found[one.id] = _work(incident, runs, outside, lanes, is_expected=is_expected)
    return found


def _work(
    incident: Incident,
    runs: list[IncidentRun],
    outside: list[Run],
    lanes: list[str],
    *,
    is_expected: bool,
) -> AgentWork:
    """`lanes` are those of the agents by incident. `is_expected` says that some agent is woken."""
    woken_at = max((incident.told[lane].at for lane in lanes if lane in incident.told), default=0)
    awaited = [each.woken_at for each in runs if each.run.finished_at is None]
    if woken_at > max((each.woken_at for each in runs if each.key is None), default=0):
        awaited.append(woken_at)  # its run is not stored yet, and will outdate the earlier ones
        runs = [each for each in runs if each.key is not None or each.incident != incident.id]
    ended = [*(run for run in _last_words(runs) if run.finished_at), *outside]
    if not (ended or awaited):
        if not is_expected:
            return AgentWork("no agent was woken for it")
        awaited.append(incident.opened_at)
    elif is_expected and not (runs or awaited):
        graver = incident.last_note("severity")
        if graver and all(run.queued_at < graver.at for run in outside):
            awaited.append(graver.at)  # those findings are about something milder
    ended.sort(key=lambda run: run.finished_at or 0, reverse=True)
    failures = [(why, run.finished_at or 0) for run in ended if (why := _failure(run))]
    findings = (f"{run.agent}: {run.finding.text}" for run in ended if run.finding)
    finding = next(findings, "")
    return AgentWork(
        *min(failures, key=lambda failure: failure[1], default=("", 0)),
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


def _failure(run: Run) -> str:
    finding, who = run.finding, f"the agent {run.agent}"
    if finding is None:
        what = "failed" if run.status == "failed" else "did not run"
        return f"{who} {what}: {one_line(run.error or '', _ERROR_LENGTH)}"
    if finding.inconclusive or finding.verdict == "inconclusive":
        return f"{who} was inconclusive"
    return f"{who} cited no evidence for its finding" if finding.supported is False else ""
