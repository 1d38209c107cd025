"""Why a trigger did, or did not, wake anyone for an entity at some moment."""

from dataclasses import dataclass, field
from typing import Any, Literal

from wakeline.catalog.catalog import Entries
from wakeline.catalog.entries import Silence, Source, Trigger
from wakeline.model.durations import MINUTE, SECOND, Micros, format_duration
from wakeline.model.episodes import Episode, Group, Note, Obstacle
from wakeline.model.errors import Invalid
from wakeline.model.events import Position
from wakeline.model.filters import equal_to
from wakeline.model.firings import UNDELIVERED, Delivery, Firing
from wakeline.model.times import iso
from wakeline.store.control.store import ControlStore
from wakeline.store.events.probes import Funnel, Probe
from wakeline.store.events.rules import Slice
from wakeline.store.events.store import EventStore
from wakeline.triggers.condition import ConditionEvaluator
from wakeline.triggers.rules import group_of, key_of, two_polls

Answer = Literal[
    Obstacle,
    "paused",
    "not_judged",
    "no_events",
    "filtered_out",
    "field_missing",
    "too_late",
    "below_threshold",
    "too_few_events",
    "reporting",
    "pending",
    "joined",
    "delivered",
    "delivering",
    "delivery_failed",
    "no_subscribers",
    "conditions_not_met",
    "agent_waiting",
    "agent_skipped",
    "agent_failed",
]
_SETBACKS: dict[str, Answer] = {
    "queued": "agent_waiting",
    "skipped": "agent_skipped",
    "failed": "agent_failed",
}
_LEAST_LOOK_BACK = 15 * MINUTE


@dataclass(frozen=True)
class Reason:
    answer: Answer
    text: str
    facts: dict[str, Any] = field(default_factory=dict)


class Inquiry:
    """What was decided comes from the record; why nothing was, from the events and today's spec."""

    def __init__(
        self,
        trigger: Trigger,
        entity: str,
        at: Micros,
        catalog: Entries,
        stores: tuple[EventStore, ControlStore],
        upto: Position,
        *,
        project: str | None,
    ) -> None:
        """`project` narrows the record, as a trigger of this name may have been in another."""
        if trigger.spec.condition.every:
            raise Invalid("a schedule fires by the clock; its firings are in the log")
        self._trigger, self._at, self._catalog, self._upto = trigger, at, catalog, upto
        self._events, self._control = stores
        self._project = project
        self._condition = ConditionEvaluator(trigger.spec, catalog, self._events)
        self._rule = self._condition.rule
        self._look_back = max(self._rule.reach, two_polls(trigger.spec, catalog), _LEAST_LOOK_BACK)
        self._group: Group = group_of(self._rule.group_by, entity)
        self.key = key_of(self._rule.group_by, self._group)
        self.episode = self._control.episodes.latest_of(trigger.name, self.key, at, project)
        self.firing = self._last_firing(self.episode)

    def reason(self) -> Reason:
        selector = dict(zip(self._rule.group_by, self._group, strict=True))
        funnel = self._events.probes.funnel(
            self._rule, equal_to(selector), self._at - self._look_back, self._at
        )
        if self._trigger.spec.paused and self._at >= self._trigger.updated_at:
            return Reason(
                "paused", f"The trigger has been paused since {iso(self._trigger.updated_at)}."
            )
        episode = self.episode
        is_open = episode and (episode.resolved_at or self._at + 1) > self._at
        if self._is_absence:
            return self._absence(episode if is_open else None)
        if funnel.last_counted is None:
            return self._recorded(episode) if episode and is_open else self._uncounted(funnel)
        return self._evaluated(funnel.last_counted)

    def delivery(self) -> Reason | None:
        """Of the entity's last firing."""
        if self.firing is None or (self.episode and self._left_out(self.episode)):
            return None
        return outcome_of(self.firing, self._control)

    @property
    def _is_absence(self) -> bool:
        return self._condition.policy.is_absence

    def _last_firing(self, episode: Episode | None) -> Firing | None:
        """In this episode, or else the one whose cooldown may have held it back."""
        firings = self._control.firings
        if episode is None:
            return None
        own = [
            one
            for one in firings.about(20, self._at, episode=episode.id, per="firing")
            if not one.notice
        ]
        recent = own or firings.newest(
            20, trigger=episode.trigger, key=episode.key, project=self._project, per="firing"
        )
        return next((one for one in recent if one.fired_at <= self._at), None)

    def _uncounted(self, funnel: Funnel) -> Reason:
        span, rule = format_duration(self._look_back), self._rule
        if not funnel.events:
            sources = ", ".join(self._trigger.spec.sources)
            return Reason(
                "no_events", f"No event for it arrived from {sources} in the {span} before."
            )
        came = f"{funnel.events} of its events arrived in the {span} before, but"
        for rule_filter, passed in zip(rule.selection.filters, funnel.by_filter, strict=True):
            if not passed:
                text = f"{came} none passed the filter `{rule_filter}`."
                return Reason("filtered_out", text, {"filter": rule_filter.model_dump()})
        if 0 in funnel.by_field:
            text = f"{came} none that passed the filters has a number in `{rule.field}`."
            return Reason("field_missing", text, {"field": rule.field})
        delay = format_duration((funnel.least_delay or 0) // SECOND * SECOND)
        text = f"{came} at least {delay} after their own time; the lateness is "
        return Reason("too_late", f"{text}{format_duration(rule.lateness)}.", {"delay": delay})

    def _evaluated(self, arrival: Micros) -> Reason:
        """What came of the entity's last arrival."""
        rule, condition = self._rule, self._trigger.spec.condition
        last = Slice(0, self._upto, arrival - 1, arrival)
        [observations] = self._events.windows.evaluate(
            rule, last, {self._group: 0}, [rule.predicate.threshold]
        ).observations
        seen = next(one for one in observations if one.group == self._group)
        [reading] = self._events.probes.read(
            rule, self._upto, [Probe(self._group, seen.end, arrival)]
        )
        value = "undefined" if reading.value is None else condition.spell(reading.value)
        facts = {"value": reading.value, "judged_at": iso(arrival)}
        episode = self.episode
        fired_since = self.firing is not None and self.firing.fired_at >= arrival
        if episode and (
            fired_since or (seen.holds and (episode.resolved_at or arrival) >= arrival)
        ):
            recorded = self._recorded(episode)
            return Reason(recorded.answer, recorded.text, facts | recorded.facts)
        if not seen.holds and reading.events < rule.min_count:
            text = f"Its window held {reading.events} events, and min_count is {rule.min_count}."
            return Reason("too_few_events", text, facts)
        if not seen.holds and reading.value is None and rule.change:
            text = f"At {iso(arrival)} the window before gave nothing to compare with."
            return Reason("below_threshold", text, facts)
        if not seen.holds:
            text = f"At {iso(arrival)} the value was {value}, so `{condition}` did not hold."
            return Reason("below_threshold", text, facts)
        if self._condition.policy.hold and arrival >= self._trigger.began_at:
            text = f"The value was {value}, but had not held for {self._trigger.spec.hold} yet."
            return Reason("pending", text, facts)
        return Reason(
            "not_judged",
            f"At {iso(arrival)} the value was {value}, which meets today's condition; but the "
            "trigger was then not yet there, paused or different, or has not got that far.",
            facts,
        )

    def _absence(self, episode: Episode | None) -> Reason:
        last = self._events.signals.last_arrival(self._rule, self._group, self._at)
        if last and last + self._rule.window > self._at:
            gap = self._trigger.spec.condition.absent
            text = f"It last reported at {iso(last)}, under {gap} before."
            return Reason("reporting", text, {"last_seen": iso(last)})
        if episode:
            return self._recorded(episode)
        if last is None:
            return Reason("no_events", "It has never reported, so the trigger does not know of it.")
        if last + self._rule.window + self._condition.policy.hold > self._at:
            return Reason(
                "pending", f"It has not been absent for {self._trigger.spec.hold} more yet."
            )
        for source in (self._catalog.get(Source, name) for name in self._trigger.spec.sources):
            if source.paused_at <= self._at and (source.paused or self._at < source.resumed_at):
                text = f"The source {source.name!r} is paused at that time, so it could not report."
                return Reason("paused", text, {"last_seen": iso(last)})
        text = f"It last reported at {iso(last)}, too long before the trigger began to watch."
        return Reason("not_judged", text, {"last_seen": iso(last)})

    def _recorded(self, episode: Episode) -> Reason:
        member = self._control.episodes.member(episode, self.key)
        silence = member and self._catalog.all(Silence).get(member.silenced_by)
        if silence and (until := silence.ends_if_active(self._at)):
            return self._held_back(episode, Note(self._at, "silenced", silence.name, until))
        decisions = [
            note
            for note in episode.notes
            if note.at <= self._at and note.what not in ("opened", "resolved")
        ]
        if decisions and decisions[-1].what != "woke":
            return self._held_back(episode, decisions[-1])
        return (
            self._left_out(episode)
            or self.delivery()
            or Reason("not_judged", "The record of that time has been pruned.")
        )

    def _left_out(self, episode: Episode) -> Reason | None:
        """If a silence, which may be over by now, kept it out of its storm's last firing."""
        member = self._control.episodes.member(episode, self.key)
        if member is None or self.firing is None or episode.key == self.key:
            return None
        at, labels = max(self.firing.fired_at, member.joined_at), member.labels | member.selector
        for silence in self._catalog.all(Silence).values():
            spec, until = silence.spec, silence.ends_if_active(at)
            covers = spec.trigger in (None, episode.trigger) and spec.covers(labels)
            if until and (
                (covers and silence.created_at <= at) or silence.name == member.silenced_by
            ):
                return self._held_back(episode, Note(at, "silenced", silence.name, until))
        if member.silenced_by:
            text = f"The condition held, but the silence {member.silenced_by} covered it."
            return Reason("silenced", text, {"silence": member.silenced_by})
        return None

    def _held_back(self, episode: Episode, note: Note) -> Reason:
        until = note.until and iso(note.until)
        facts: dict[str, Any] = {"until": until}
        match note.what:
            case "cooling_down" if (note.until or 0) <= self._at:
                text = (
                    f"The condition held while it was cooling down, until {until}, and not since."
                )
                return Reason(note.what, text, facts)
            case "cooling_down":
                return Reason(
                    note.what, f"The condition held, but it was cooling down until {until}.", facts
                )
            case "gathering":
                return Reason(note.what, f"Its storm was gathering entities until {until}.", facts)
            case "acknowledged":
                text = f"The condition held, but {note.detail} had acknowledged its incident."
                return Reason(note.what, text, {"by": note.detail})
            case "silenced":
                silence = self._catalog.all(Silence).get(note.detail)
                if silence and silence.ends and note.at <= silence.ends < (note.until or 0):
                    until = facts["until"] = iso(silence.ends)  # it was ended early
                text = f"The condition held, but the silence {note.detail} covered it until {until}"
                if silence:
                    text += f" ({silence.spec.author}: {silence.spec.reason})"
                return Reason(note.what, f"{text}.", facts | {"silence": note.detail})
        again = f"the next reminder is due at {until}" if until else "`repeat` is never"
        text = f"The condition held, but it had already woken its subscribers; {again}."
        return Reason("already_woken", text, facts)


def outcome_of(firing: Firing, control: ControlStore) -> Reason:
    deliveries = control.outbox.of_firings([firing.dispatch_id])[firing.dispatch_id]
    reason = _delivery(firing, deliveries)
    runs = control.runs.of_firings([firing.dispatch_id])[firing.dispatch_id]
    run = next((one for one in runs if one.setback and one.woken_by == "trigger"), None)
    if run is None or reason.answer == "delivery_failed":
        return reason
    text = f"{reason.text} The run of the agent {run.agent} {run.setback}."
    facts = reason.facts | {"run_id": run.run_id, "agent": run.agent, "reason": run.reason}
    return Reason(_SETBACKS[run.status], text, facts)


def _delivery(firing: Firing, deliveries: list[Delivery]) -> Reason:
    what = "The incident's wake went out" if firing.per == "incident" else "It fired"
    fired = f"{what} at {iso(firing.fired_at)}"
    facts = {"dispatch_id": firing.dispatch_id, "fired_at": iso(firing.fired_at)}
    if not deliveries:
        return Reason("no_subscribers", f"{fired}, but nobody was subscribed.", facts)
    delivered = sum(one.state == "delivered" for one in deliveries)
    text = f"{fired}, and reached {delivered} of {len(deliveries)} subscribers"
    if failed := [one for one in deliveries if one.state in UNDELIVERED]:
        return Reason("delivery_failed", f"{text}; one failed for good: {failed[0].error}", facts)
    if pending := [one for one in deliveries if one.state == "pending"]:
        trouble = f": {pending[0].error}" if pending[0].error else "."
        return Reason("delivering", f"{text}; one is still being tried{trouble}", facts)
    return Reason("delivered", f"{text}.", facts)
