"""Who is sent a trigger's firings, or woken by a project's incidents."""

import base64
import binascii
import secrets

from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Subscription, Trigger
from wakeline.catalog.projects import project_id
from wakeline.catalog.specs import NEEDS_INCIDENTS, NO_CONDITIONS, SubscriptionSpec
from wakeline.catalog.subscription_warnings import warn_of_unknown_names, warn_of_unusable_url
from wakeline.catalog.usual_triggers import add_first_triggers
from wakeline.model.errors import Conflict, Forbidden, Invalid
from wakeline.model.secrets import MASK
from wakeline.model.spec import InvalidSpec
from wakeline.model.subscribers import FOR_PEOPLE, MAIL, PAGERDUTY, channel_named_by, masked

MOST_OF_A_KEY = 1000  # each is a lane of the outbox, and a delivery of each firing
_PREFIX = "whsec_"
_SHORTEST_SECRET = 16  # bytes


def put_subscriptions(
    draft: Draft, spec: SubscriptionSpec, *, is_whole: bool = False
) -> list[Subscription]:
    """Subscribe a URL, once. A masked URL stands for each stored one that it matches.

    A stored one keeps what the spec leaves out; with `is_whole`, as from a file, only its secret.
    `per` is never kept: left out, it follows from what the spec names.
    """
    if spec.trigger:
        draft.named_at(Trigger, spec.trigger, "trigger")
    home = spec.project or draft.caller.project
    project = None if spec.trigger else project_id(draft, home, "project")
    per = "incident" if spec.is_by_incident else "firing"
    channel = channel_named_by(spec.url)
    _check_may_use(draft, channel)
    if project and spec.is_by_incident:
        _warn_if_triggers_are_elsewhere(draft, project)
        warn_of_unknown_names(draft, spec, project)
    peers = [
        subscription
        for subscription in {**draft.base.all(Subscription), **draft.all(Subscription)}.values()
        if (subscription.trigger, subscription.project) == (spec.trigger, project)
    ]
    secret = _checked_secret(spec.secret.get_secret_value()) if spec.secret else None
    if MASK in spec.url:
        stored = _behind_mask(peers, spec)
    else:
        url = _checked_url(draft, spec.url)
        stored = [peer for peer in peers if peer.url == url]
    resolved = channel in FOR_PEOPLE if spec.resolved is None else spec.resolved
    if stored:
        changes: dict[str, object] = {"per": per, "secret": secret} if secret else {"per": per}
        if is_whole or not spec.is_by_incident:
            changes |= NO_CONDITIONS | {"repeat": None}
        if is_whole or spec.resolved is not None:
            changes |= {"resolved": resolved}
        if spec.repeat:
            changes |= {"repeat": spec.reminder}
        amended = [draft.amend(peer, **changes | spec.conditions) for peer in stored]
        add_first_triggers(draft)
        return amended
    _check_has_room(draft)
    if channel == "slack":
        if draft.caller.project:
            raise Forbidden("a project key cannot post as the server's Slack app")
        draft.warn_if_slack_is_not_set_up(url)
    warn_of_unusable_url(draft, url)
    distrusted = draft.caller.project and not draft.circumstances.allow_private_subscribers
    if distrusted:
        _check_is_public(draft, url)
    subscription = Subscription(
        name=f"sub_{secrets.token_hex(4)}",
        trigger=spec.trigger,
        project=project,
        url=url,
        secret=secret or _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode(),
        made_by=draft.caller.id,
        public_only=bool(distrusted),
        resolved=resolved,
        per=per,
        repeat=spec.reminder,
        **spec.conditions,
    )
    subscription = draft.put(subscription)
    add_first_triggers(draft)
    return [subscription]


def put_declared_subscriptions(
    draft: Draft, spec: SubscriptionSpec, declared: dict[str, Subscription]
) -> list[Subscription]:
    """For an entry of a file. `declared` gathers those of the entries before it."""
    made = put_subscriptions(draft, spec, is_whole=True)
    for one in made:
        if declared.setdefault(one.name, one).conditions != one.conditions:
            raise InvalidSpec.at(
                "url",
                message="is subscribed above with other conditions, and a URL has one "
                "subscription to a project; join the two, or use another key or address",
            )
    return made


def correct_url(draft: Draft, name: str, url: str) -> Subscription:
    """It keeps its id and signing secret. If that URL is subscribed already, that one is given."""
    stored = draft.get(Subscription, name)
    if MASK in url:
        raise InvalidSpec.at("url", message="holds a masked secret; enter it in full")
    _check_may_use(draft, channel := channel_named_by(url))
    url = _checked_url(draft, url)
    if channel == PAGERDUTY and stored.per != "incident":
        raise InvalidSpec.at("url", message=f"PagerDuty {NEEDS_INCIDENTS}")
    for peer in draft.all(Subscription).values():
        if (peer.trigger, peer.project, peer.url) == (stored.trigger, stored.project, url):
            return peer
    if stored.public_only:
        _check_is_public(draft, url)
    is_new_pager = channel == PAGERDUTY != stored.channel
    return draft.amend(stored, url=url, resolved=stored.resolved or is_new_pager)


def _behind_mask(peers: list[Subscription], spec: SubscriptionSpec) -> list[Subscription]:
    """Webhooks that look alike when masked are told apart by their conditions."""
    alike = [peer for peer in peers if masked(peer.url) == spec.url]
    if all(peer.conditions == alike[0].conditions for peer in alike):
        found, problem = alike, "is not stored here"
    else:
        wanted = NO_CONDITIONS | spec.conditions
        found = [peer for peer in alike if NO_CONDITIONS | peer.conditions == wanted]
        problem = "fits several subscriptions"
    if not found:
        raise InvalidSpec.at(
            "url", message=f"holds a masked secret that {problem}; enter it in full"
        )
    return found


def _check_may_use(draft: Draft, channel: str) -> None:
    if channel == MAIL and (draft.caller.project or not draft.caller.has("admin")):
        raise Forbidden("only an admin of the whole server can send mail from its SMTP account")


def _warn_if_triggers_are_elsewhere(draft: Draft, project: str) -> None:
    """A subscription that names no project follows Default, which may not be what was meant."""
    homes = {one.spec.project for one in draft.all(Trigger).values()}
    if homes and project not in homes and not draft.caller.project:
        draft.warnings.append(
            f"the project {draft.project(project).name!r} has no trigger, so nothing wakes its "
            "subscribers by incident yet; to follow another, give `project` and `per: incident`"
        )


def _check_has_room(draft: Draft) -> None:
    caller = draft.caller
    if caller.has("admin"):
        return
    made = sum(one.made_by == caller.id for one in draft.all(Subscription).values())
    if made >= MOST_OF_A_KEY:
        raise Conflict(
            f"the key {caller.name!r} has {made:,} subscriptions, and without the admin scope the "
            f"limit is {MOST_OF_A_KEY:,}; unsubscribe some, or subscribe once to a whole project"
        )


def _checked_url(draft: Draft, url: str) -> str:
    try:
        return draft.circumstances.check_subscriber(url)
    except Invalid as error:
        raise InvalidSpec.at("url", message=error.message) from None


def _check_is_public(draft: Draft, url: str) -> None:
    """Or every delivery would be refused, and its subscriber would never hear of that."""
    try:
        draft.circumstances.guard.check_literal(url, public_only=True)
    except Invalid as error:
        advice = "use an instance key, or start the server with WAKELINE_WEBHOOK_ALLOW_PRIVATE=1"
        raise InvalidSpec.at(
            "url", message=f"{error.message} with a project key; {advice}"
        ) from None


def _checked_secret(secret: str) -> str:
    try:
        key = base64.b64decode(secret.strip().removeprefix(_PREFIX), validate=True)
    except (binascii.Error, ValueError):
        key = b""
    if len(key) < _SHORTEST_SECRET:
        raise InvalidSpec.at(
            "secret",
            message=f"must be {_PREFIX} and at least {_SHORTEST_SECRET} bytes in base64; "
            f"make one with: echo {_PREFIX}$(openssl rand -base64 32)",
        )
    return _PREFIX + base64.b64encode(key).decode()
