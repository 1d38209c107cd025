"""Storing model providers. Events go to the default one, so it changes only when a user says so."""

from wakeline.catalog.agent_specs import ProviderSpec
from wakeline.catalog.agents import check_target
from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Provider
from wakeline.catalog.secrets import sealed_config
from wakeline.model.errors import Conflict
from wakeline.model.settings import AgentSettings
from wakeline.model.spec import InvalidSpec


def put_provider(draft: Draft, spec: ProviderSpec, environment: AgentSettings) -> None:
    """The default one stays so, unless `default: false` hands that back to the environment."""
    stored = draft.all(Provider).get(spec.name)
    hands_back = "default" in spec.model_fields_set and environment.default_provider
    if stored and stored.spec.default and not hands_back:
        spec = spec.model_copy(update={"default": True})
    provider = draft.put(
        Provider(name=spec.name, config=sealed_config(spec, stored.spec if stored else None))
    )
    check_target(draft, provider.spec.url, "base_url")
    if not (spec.base_url or provider.spec.api_key or provider.spec.auth_token):
        raise InvalidSpec.at("api_key", message=f"is required for {provider.spec.url}")
    for other in list(draft.all(Provider).values()):
        if spec.default and other.name != spec.name and other.spec.default:
            draft.amend(other, config=other.config | {"default": False})
    settle_default(draft, environment)


def settle_default(draft: Draft, environment: AgentSettings) -> None:
    """If nothing names a default, mark the first provider, so that no later one takes over."""
    providers = list(draft.all(Provider).values())
    is_named = environment.default_provider or any(one.spec.default for one in providers)
    if providers and not is_named:
        draft.amend(providers[0], config=providers[0].config | {"default": True})


def drop_provider(draft: Draft, name: str, environment: AgentSettings) -> None:
    provider = draft.get(Provider, name)
    draft.drop(provider)
    if provider.spec.default and (draft.all(Provider) or environment.providers):
        advice = "make another the default first"
        if fallback := environment.default_provider:
            advice += f", or turn its default off to use the environment's {fallback!r}"
        raise Conflict(f"{name!r} is the default, so its agents would move elsewhere; {advice}")
