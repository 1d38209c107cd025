"""The Slack app's tokens, and who may act through it."""

from pydantic import Field, SecretStr, ValidationInfo, field_validator

from wakeline.console.forms.form import Form
from wakeline.console.questions import after_asking
from wakeline.console.routing import Answer, Pages
from wakeline.console.visit import HtmlPage, Redirect, Visit, url
from wakeline.model.slack import app_token, bot_token, responder_ids
from wakeline.model.spec import Spec
from wakeline.operations import slack

pages = Pages()

_REMOVALS = {
    "remove": (slack.clear_slack_token, "Slack token", "Nothing is posted to Slack with it"),
    "remove_app": (slack.clear_slack_app_token, "app-level token", "No button or mention works"),
}


class _Settings(Spec):
    token: SecretStr | None = Field(None, title="Bot User OAuth Token")
    app_token: SecretStr | None = Field(None, title="App-Level Token")
    responders: str = Field("", title="Who may act")

    @field_validator("token", "app_token")
    @classmethod
    def _is_of_its_kind(cls, token: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        check = bot_token if info.field_name == "token" else app_token
        return token and SecretStr(check(token.get_secret_value()))

    @field_validator("responders")
    @classmethod
    def _are_ids(cls, text: str) -> str:
        return ", ".join(responder_ids(text))


@pages.form("/settings/slack")
async def slack_app(visit: Visit) -> Answer:
    visit.caller.require("admin")
    call, page = visit.call, url("settings", "slack")
    if removal := _REMOVALS.get(visit.field("step")):
        clear, name, effect = removal
        return await after_asking(
            visit,
            clear,
            f"Remove the {name}?",
            "Remove token",
            page,
            f"{effect} from now on, and it cannot be restored.",
            done=Redirect(page, "Removed the stored token."),
        )
    people = await slack.slack_responders(call)
    listed = ", ".join(people["responders"])
    is_fixed = people["source"] == "env"
    form = Form(visit, _Settings, {"responders": listed}, without=("responders",) * is_fixed)
    if form.is_sent:
        with form.showing_errors():
            given = _Settings(**form.data())
            if given.responders != listed and not is_fixed:
                await slack.set_slack_responders(call, responder_ids(given.responders))
            if given.token:
                await slack.set_slack_token(call, given.token.get_secret_value())
            if given.app_token:
                await slack.set_slack_app_token(call, given.app_token.get_secret_value())
            return Redirect(page, "Saved.")
    bot, app = await slack.slack_settings(call), await slack.slack_app_settings(call)
    return HtmlPage("settings/slack.html", form.status, form=form, bot=bot, app=app, people=people)
