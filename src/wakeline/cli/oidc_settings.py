"""The settings of sign-in by OpenID Connect, from the environment."""

import os
from textwrap import dedent
from typing import Annotated

from wakeline.cli.environment import variable
from wakeline.model.errors import Invalid
from wakeline.model.roles import ROLES, Grant
from wakeline.model.settings import OidcSettings

_ROLES = "WAKELINE_OIDC_ROLES"
_EXAMPLE = "write it like {sre: admin, shop-team: {shop: responder}}"


def oidc_settings() -> OidcSettings | None:
    from pydantic import AfterValidator

    from wakeline.model.durations import PositiveDuration, parse_duration
    from wakeline.signin.identity import DISCOVERY_PATH, secure_url

    issuer = variable("OIDC_ISSUER", Annotated[str, AfterValidator(secure_url)], "")
    client_id, secret = variable("OIDC_CLIENT_ID", str, ""), variable("OIDC_CLIENT_SECRET", str, "")
    roles = dedent(os.environ.get(_ROLES, "")).strip()  # `variable` would unindent only one line
    try:
        grants = _grants(roles) if roles else ()
    except Invalid as error:
        raise Invalid(error.message, field=_ROLES) from None
    if not (issuer or client_id or secret or grants):
        return None
    needed = {
        "WAKELINE_OIDC_ISSUER": issuer,
        "WAKELINE_OIDC_CLIENT_ID": client_id,
        _ROLES: grants,
    }
    for name, value in needed.items():
        if not value:
            raise Invalid("is needed too, for sign-in by OpenID Connect", field=name)
    recheck = variable("OIDC_RECHECK", PositiveDuration, "")
    return OidcSettings(
        issuer=issuer.rstrip("/").removesuffix(DISCOVERY_PATH),
        client_id=client_id,
        grants=grants,
        client_secret=secret or None,
        groups_claim=variable("OIDC_GROUPS_CLAIM", str, OidcSettings.groups_claim),
        scopes=tuple(variable("OIDC_SCOPES", str, "").replace(",", " ").split()),
        recheck=parse_duration(recheck) if recheck else OidcSettings.recheck,
    )


def _grants(text: str) -> tuple[Grant, ...]:
    import yaml

    try:
        # As nodes, in which a group such as `007` stays text, and one that is named twice is kept.
        groups = yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError:
        raise Invalid(f"is not YAML or JSON; {_EXAMPLE}") from None
    if not isinstance(groups, yaml.MappingNode) or not groups.value:
        raise Invalid(f"must give a role for at least one group; {_EXAMPLE}")
    grants = []
    for group, given in groups.value:
        in_projects = isinstance(given, yaml.MappingNode) and given.value
        for project, role in in_projects or [(None, given)]:
            if not all(isinstance(one, yaml.ScalarNode) for one in (group, project or role, role)):
                raise Invalid(f"takes one role for a group, or for each project; {_EXAMPLE}")
            if role.value.lower() not in ROLES:
                raise Invalid(
                    f"{group.value[:80]!r} has the role {role.value[:40]!r}; "
                    f"use {', '.join(ROLES)}, and {_EXAMPLE}"
                )
            grants.append(Grant(group.value, role.value.lower(), project and project.value))
    return tuple(grants)
