"""Adding and ending silences."""

from wakeline.catalog.catalog import Entries
from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Silence, Trigger
from wakeline.connectors.conventions import ALERT_ID
from wakeline.model.durations import DAY, parse_duration
from wakeline.model.errors import NameTaken
from wakeline.model.events import identity_of
from wakeline.model.incidents import Alert
from wakeline.model.silences import SilenceSpec
from wakeline.model.spec import InvalidSpec
from wakeline.model.times import iso, parse_time

_KEPT_AFTER_ITS_END = 30 * DAY  # so that "why?" can still name its author and reason


def silences_in(entries: Entries, project: str | None) -> Entries:
    """A project's are those of its triggers. None stands for all."""
    own = {one.name for one in entries.all(Trigger).values() if one.spec.project == project}
    silences = entries.all(Silence).values()
    return Entries(one for one in silences if project is None or one.spec.trigger in own)


def labels_of(alert: Alert) -> dict[str, str]:
    """Those of a silence for just this alert, and not for its sender's others about the entity."""
    return alert.selector | ({ALERT_ID: alert.sender_id} if alert.sender_id else {})


def put_silence(draft: Draft, spec: SilenceSpec, *, restart: bool = False) -> Silence:
    """A `duration` counts from when the silence was first declared, or with `restart`, from now."""
    now = draft.circumstances.now
    if project := draft.caller.project:
        _check_is_within(draft, spec, project)
    elif spec.trigger:
        draft.named_at(Trigger, spec.trigger, "trigger")
    # Named after its content, so that applying a file again adds nothing.
    name = spec.name or f"sil_{identity_of(spec.model_dump_json()) % 2**32:08x}"
    if restart and not spec.name:
        name = _not_over(draft, name)
    if project and name in draft.all(Silence).keys() - silences_in(draft, project).all(Silence):
        raise NameTaken(f"the name {name!r} is taken; pick another", field="name")
    stored = None if restart else draft.base.all(Silence).get(name)
    starts = spec.starts or (stored.spec.starts if stored else None) or iso(now)
    ends = iso(parse_time(starts) + parse_duration(spec.duration)) if spec.duration else spec.ends
    if ends and parse_time(ends) <= parse_time(starts):
        if restart:
            raise InvalidSpec.at("ends", message=f"must be after its start, {starts}")
        starts = ends  # a file may keep one that is over
    if restart and ends and parse_time(ends) <= now:
        raise InvalidSpec.at("starts", message=f"is so long ago that the silence ended at {ends}")
    author = spec.author or (stored.spec.author if stored else draft.caller.named())
    settled = {"name": name, "starts": starts, "ends": ends, "duration": None, "author": author}
    if restart:
        _drop_long_over(draft)
    return draft.put(Silence(name=name, spec=spec.model_copy(update=settled)))


def end_silence(draft: Draft, name: str) -> None:
    """One that has begun is kept for "why?". One that is over, or has not begun, is removed."""
    silence = silences_in(draft, draft.caller.project).get(Silence, name)
    now = draft.circumstances.now
    if now < silence.starts or (silence.ends is not None and silence.ends <= now):
        draft.drop(silence)
    else:
        draft.amend(silence, spec=silence.spec.model_copy(update={"ends": iso(now)}))


def _check_is_within(draft: Draft, spec: SilenceSpec, project: str) -> None:
    if not spec.trigger:
        message = "name one of the project's triggers, or this would silence other projects too"
        raise InvalidSpec.at("trigger", message=message)
    own = Entries(one for one in draft.all(Trigger).values() if one.spec.project == project)
    own.named_at(Trigger, spec.trigger, "trigger")


def _not_over(draft: Draft, name: str) -> str:
    """The name, numbered if its silence has ended. That one stays as it was, for "why?"."""
    now = draft.circumstances.now
    over = {one.name for one in draft.all(Silence).values() if one.ends and one.ends <= now}
    return next(
        one for one in (name, *(f"{name}_{n + 2}" for n in range(len(over)))) if one not in over
    )


def _drop_long_over(draft: Draft) -> None:
    long_ago = draft.circumstances.now - _KEPT_AFTER_ITS_END
    for silence in silences_in(draft, draft.caller.project).all(Silence).values():
        if silence.ends and silence.ends < long_ago:
            draft.drop(silence)
