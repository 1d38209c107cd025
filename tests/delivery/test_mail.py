"""Email, through a real SMTP server: aiosmtpd."""

import asyncio
from email import message_from_bytes, policy

import pytest
from aiosmtpd.smtp import SMTP, AuthResult

from tests.support.certificates import self_signed
from tests.support.pagerduty import alert, incident_of, settled, watch_alerts
from tests.support.server import eventually
from wakeline.cli.smtp_settings import smtp_account
from wakeline.delivery.smtp import submit
from wakeline.model.errors import Invalid, RemoteError
from wakeline.model.smtp import SmtpAccount
from wakeline.net.guard import Guard

PASSWORD = "p@ss/word of tests"
SENDER = "Wakeline <wakeline@alerts.platform.internal.eu-central.example.com>"


class Mailbox:
    """`replies` answer the next messages, which are kept all the same."""

    def __init__(self):
        self.messages, self.replies, self.logins = [], [], []

    def authenticate(self, server, session, envelope, mechanism, login):
        self.logins.append(login.password.decode())
        return AuthResult(success=login.password.decode() == PASSWORD, handled=False)

    async def handle_DATA(self, server, session, envelope):
        assert envelope.rcpt_tos == ["oncall@example.com"]
        assert b"Message-ID: <" in envelope.content or b"Subject: x" in envelope.content
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return self.replies.pop(0) if self.replies else "250 queued"


@pytest.fixture
async def smtp(tmp_path, monkeypatch):
    """Starts a server that speaks as the scheme says, and gives its mailbox."""
    tls, pem = self_signed(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    listeners = []

    async def start(scheme="smtp"):
        box = Mailbox()
        options = {"tls_context": tls, "require_starttls": True} if scheme == "smtp" else {}
        listener = await asyncio.get_running_loop().create_server(
            lambda: SMTP(
                box,
                hostname="test",
                authenticator=box.authenticate,
                auth_require_tls=False,
                **options,
            ),
            "127.0.0.1",
            0,
            ssl=tls if scheme == "smtps" else None,
        )
        listeners.append(listener)
        box.port = listener.sockets[0].getsockname()[1]
        box.account = SmtpAccount(f"{scheme}://127.0.0.1:{box.port}", SENDER, "user", PASSWORD)
        return box

    yield start
    for listener in listeners:
        listener.close()


async def sent(account):
    return await submit(account, Guard(), "oncall@example.com", b"Subject: x\r\n\r\nx\r\n")


async def test_an_incident_is_one_thread_and_a_retry_is_the_same_message(smtp, start_server):
    box = await smtp()
    box.replies = ["451 try later"]
    server = await start_server(smtp=box.account)
    await watch_alerts(server)
    await server.post("/subscribe", {"url": " MAILTO:oncall@Example.com"})
    await alert(server, "Störung\r\nBcc: x@example.com =?utf-8?q?=0ACc:_y@example.com?=", "mailer")

    def is_retried():
        server.clock.advance("1s")
        return len(box.messages) == 2

    await eventually(is_retried)
    await server.post(f"{await incident_of(server, 'mailer')}/resolve")
    await settled(server)
    first, again, end = box.messages
    assert first.as_bytes() == again.as_bytes()
    assert first["Subject"].startswith("mailer: Störung")
    assert (first["Bcc"], first["Cc"], first["From"]) == (None, None, SENDER)
    assert first.get_content_type() == "text/plain"
    assert first.get_content().startswith("Critical · 1 alert on mailer")
    assert end["In-Reply-To"] == end["References"] == first["Message-ID"] != end["Message-ID"]
    assert end["Subject"] == f"Re: {first['Subject']}"
    assert end.get_content().startswith("Resolved after")


@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
async def test_the_certificate_is_verified_before_the_login(smtp, monkeypatch, scheme):
    box = await smtp(scheme)
    assert (await sent(box.account)).reply == "queued"
    monkeypatch.setattr("wakeline.net.guard.look_up", lambda _: ["127.0.0.1"])
    with pytest.raises(RemoteError, match="not trusted"):
        await sent(SmtpAccount(f"{scheme}://other.test:{box.port}", SENDER, "user", PASSWORD))
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(RemoteError, match=r"not trusted.*SSL_CERT_FILE"):
        await sent(box.account)
    assert (box.logins, len(box.messages)) == ([PASSWORD], 1)


async def test_a_server_without_starttls_gets_mail_only_if_that_is_asked_for(smtp):
    box = await smtp("smtp+plain")
    with pytest.raises(RemoteError, match="STARTTLS"):
        await sent(SmtpAccount(f"smtp://127.0.0.1:{box.port}", SENDER, "user", PASSWORD))
    await sent(SmtpAccount(box.account.url, SENDER))
    assert (box.logins, len(box.messages)) == ([], 1)


async def test_a_refusal_is_final_and_holds_no_password(smtp):
    box = await smtp()
    box.replies = [f"554 no mail from {PASSWORD}"]
    wrong = SmtpAccount(box.account.url, SENDER, "user", "wrong")
    for account, code in ((box.account, "554"), (wrong, "535")):
        with pytest.raises(RemoteError, match=f"answered {code}") as refusal:
            await sent(account)
        assert not refusal.value.transient and PASSWORD not in str(refusal.value)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"URL": f"smtp://user:{PASSWORD}@mail.example.com"}, "must hold no login"),
        ({"URL": "mail.example.com:587"}, "must be smtp://"),
        ({"FROM": ""}, "WAKELINE_SMTP_FROM: is required"),
        ({"FROM": "a@example.com\nBcc: b@example.com"}, "one address"),
        ({"USER": "user"}, "or neither"),
        ({"URL": "smtp+plain://mail", "USER": "user", "PASSWORD": PASSWORD}, "unencrypted"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, variables, words):
    for name, value in ({"URL": "smtp://mail.example.com", "FROM": SENDER} | variables).items():
        monkeypatch.setenv(f"WAKELINE_SMTP_{name}", value)
    with pytest.raises(Invalid, match=words) as error:
        smtp_account()
    assert PASSWORD not in str(error.value)
