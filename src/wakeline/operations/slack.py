"""The Slack app's tokens, which go in and never come out, and who may act through it."""

from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import (
    SLACK_APP_TOKEN,
    SLACK_BOT_TOKEN,
    SLACK_RESPONDERS,
    AllowList,
    Credential,
    Entry,
)
from wakeline.delivery.slack.setup import setup_of
from wakeline.model.slack import AppToken, BotToken, Responders
from wakeline.operations.context import Call, Json
from wakeline.operations.declaration import destroys, reads
from wakeline.operations.status import failures


@reads("GET /api/settings/slack-bot-token")
async def slack_settings(call: Call) -> Json:
    return _origin(call.deps.settings.slack_bot_token, call.catalog.slack_token)


@destroys("PUT /api/settings/slack-bot-token", catalog=True)
async def set_slack_token(call: Call, token: BotToken) -> Json:
    await call.change(lambda draft: draft.put(Credential(name=SLACK_BOT_TOKEN, value=token)))
    return {"ok": True, **await slack_settings(call)}


@destroys("DELETE /api/settings/slack-bot-token", catalog=True)
async def clear_slack_token(call: Call) -> Json:
    await _clear(call, Credential, SLACK_BOT_TOKEN)
    return {"ok": True, **await slack_settings(call)}


@reads("GET /api/settings/slack-app-token")
async def slack_app_settings(call: Call) -> Json:
    stored = call.catalog.all(Credential).get(SLACK_APP_TOKEN)
    own = call.deps.slack_jobs.role
    problems = [f"{name}: {why}" for role, name, why in failures(call.deps) if role == own]
    return _origin(call.deps.settings.slack_app_token, stored) | {"problems": problems}


@destroys("PUT /api/settings/slack-app-token", catalog=True)
async def set_slack_app_token(call: Call, token: AppToken) -> Json:
    await call.change(lambda draft: draft.put(Credential(name=SLACK_APP_TOKEN, value=token)))
    return {"ok": True, **await slack_app_settings(call)}


@destroys("DELETE /api/settings/slack-app-token", catalog=True)
async def clear_slack_app_token(call: Call) -> Json:
    await _clear(call, Credential, SLACK_APP_TOKEN)
    return {"ok": True, **await slack_app_settings(call)}


@reads("GET /api/settings/slack-responders")
async def slack_responders(call: Call) -> Json:
    settings, stored = call.deps.settings, call.catalog.all(AllowList).get(SLACK_RESPONDERS)
    in_force = setup_of(settings, call.catalog).responders
    return _origin(settings.slack_responders, stored) | {"responders": list(in_force)}


@destroys("PUT /api/settings/slack-responders", catalog=True)
async def set_slack_responders(call: Call, responders: Responders) -> Json:
    """The ids of the members and user groups who may press buttons and ask. Empty: nobody."""
    if responders:
        await call.change(lambda draft: draft.put(AllowList(name=SLACK_RESPONDERS, ids=responders)))
    else:
        await _clear(call, AllowList, SLACK_RESPONDERS)
    return {"ok": True, **await slack_responders(call)}


def _origin(variable: object, stored: object) -> Json:
    return {
        "configured": bool(variable or stored),
        "source": "env" if variable else "stored" if stored else "",
        "stored": bool(stored),
        "env_overrides": bool(variable and stored),
    }


async def _clear(call: Call, kind: type[Entry], name: str) -> None:
    def clear(draft: Draft) -> None:
        if stored := draft.all(kind).get(name):
            draft.drop(stored)

    await call.change(clear)
