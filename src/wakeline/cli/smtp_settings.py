"""The SMTP account, from environment variables."""

from wakeline.cli.environment import variable
from wakeline.model.errors import Invalid
from wakeline.model.smtp import UNENCRYPTED, Sender, SmtpAccount, SmtpUrl


def smtp_account() -> SmtpAccount | None:
    if not (url := variable("SMTP_URL", SmtpUrl, "")):
        return None
    if not (sender := variable("SMTP_FROM", Sender, "")):
        raise Invalid("is required with WAKELINE_SMTP_URL", field="WAKELINE_SMTP_FROM")
    account = SmtpAccount(
        url, sender, variable("SMTP_USER", str, None), variable("SMTP_PASSWORD", str, None)
    )
    if bool(account.user) != bool(account.password):
        raise Invalid(
            "set both it and WAKELINE_SMTP_USER, or neither", field="WAKELINE_SMTP_PASSWORD"
        )
    if account.password and account.scheme == UNENCRYPTED:
        raise Invalid(
            "would send the password unencrypted; use smtp:// or smtps://",
            field="WAKELINE_SMTP_URL",
        )
    return account
