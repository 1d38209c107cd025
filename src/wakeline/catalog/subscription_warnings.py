"""Warning of a subscription that is valid, and would reach nobody."""

import re
from urllib.parse import urlsplit

from wakeline.catalog.draft import Draft
from wakeline.catalog.specs import SubscriptionSpec
from wakeline.model.smtp import NO_SMTP
from wakeline.model.spec import choices
from wakeline.model.subscribers import MAIL, channel_named_by

# These would get a dispatch that they cannot read, and a workflow even answers 202.
_NOT_WEBHOOKS = {
    r".*\.(logic\.azure|api\.powerplatform|webhook\.office)\.com": "Teams, put teams+ before it",
    r"events\.(eu\.)?pagerduty\.com": "PagerDuty, write pagerduty:// and the integration key",
}


def warn_of_unknown_names(draft: Draft, spec: SubscriptionSpec, project: str) -> None:
    """No error, as a service may first be seen in the outage that its subscriber waits for."""
    declared = [one.spec for one in draft.services_of(project).values()]
    known = {
        "services": {name for one in declared for name in (one.name, *one.aliases)},
        "owners": {one.owner for one in declared if one.owner},
    }
    if spec.services:
        known["services"] |= draft.circumstances.seen_services(project)
    for field, names in known.items():
        folded = {name.casefold() for name in names}
        for name in spec.conditions.get(field, ()):
            if name.casefold() not in folded:
                draft.warnings.append(
                    f"the project {draft.project(project).name!r} knows no {field[:-1]} {name!r} "
                    f"so far ({choices(name, sorted(names))}), so it may never match"
                )


def warn_of_unusable_url(draft: Draft, url: str) -> None:
    channel = channel_named_by(url)
    if channel == MAIL and not draft.circumstances.has_smtp:
        draft.warnings.append(f"{url} cannot be mailed yet: {NO_SMTP}")
    for hosts, advice in _NOT_WEBHOOKS.items() if channel == "webhook" else ():
        if re.fullmatch(hosts, urlsplit(url).hostname or ""):
            draft.warnings.append(f"this URL is sent Wakeline's own JSON; if it is for {advice}")
