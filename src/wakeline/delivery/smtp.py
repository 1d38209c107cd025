"""Handing one message to the SMTP server, at an address that the guard has judged."""

import asyncio
import contextlib
import os
import socket
import ssl
from email.utils import parseaddr

import aiosmtplib

from wakeline.delivery.channel import Receipt
from wakeline.model.errors import RemoteError, RemoteTimeout
from wakeline.model.secrets import scrub
from wakeline.model.smtp import STARTTLS, TLS, SmtpAccount
from wakeline.model.values import one_line
from wakeline.net.guard import Guard

_SECONDS = 30
_SECONDS_PER_SPARE_ADDRESS = 2
_REPLY_LENGTH = 200


async def submit(account: SmtpAccount, guard: Guard, recipient: str, message: bytes) -> Receipt:
    """Raises only RemoteError. A 5xx reply is final, and all else is tried again."""
    server = f"the SMTP server {account.host}:{account.port}"

    def shown(text: str) -> str:
        return one_line(scrub(text, account.secrets()), _REPLY_LENGTH)

    try:
        async with asyncio.timeout(_SECONDS):
            _, reply = await aiosmtplib.send(
                message,
                sender=parseaddr(account.sender)[1],
                recipients=[recipient],
                sock=await _connect(await guard.check_host(account.host), account.port),
                hostname=account.host,  # which the certificate must name
                username=account.user,
                password=account.password,
                use_tls=account.scheme == TLS,
                start_tls=account.scheme == STARTTLS,
            )
    except TimeoutError:
        raise RemoteTimeout(f"timed out after {_SECONDS}s waiting for {server}") from None
    except (aiosmtplib.SMTPResponseException, aiosmtplib.SMTPRecipientsRefused) as error:
        refusal = (
            error.recipients[0] if isinstance(error, aiosmtplib.SMTPRecipientsRefused) else error
        )
        said = f"{server} answered {refusal.code} {shown(refusal.message)}"
        raise RemoteError(said, transient=refusal.code < 500) from None
    except (aiosmtplib.SMTPException, OSError) as error:
        raise RemoteError(f"cannot use {server}: {shown(_cause(error))}", transient=True) from None
    return Receipt(250, shown(reply))


async def _connect(addresses: list[str], port: int) -> socket.socket:
    *spare, last = addresses
    for address in spare:
        with contextlib.suppress(OSError):
            async with asyncio.timeout(_SECONDS_PER_SPARE_ADDRESS):
                return await _open(address, port)
    return await _open(last, port)


async def _open(address: str, port: int) -> socket.socket:
    opened = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        opened.setblocking(False)
        await asyncio.get_running_loop().sock_connect(opened, (address, port))
    except BaseException:
        opened.close()
        raise
    return opened


def _cause(error: Exception) -> str:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            untrusted = f"its certificate is not trusted ({cause.verify_message})"
            return f"{untrusted}; for a private authority, start the server with SSL_CERT_FILE"
        if isinstance(cause, ssl.SSLError):
            return f"TLS failed ({cause.reason}); smtps:// is for port 465, and smtp:// for 587"
        if isinstance(cause, OSError) and cause.errno:
            return os.strerror(cause.errno).lower()
        cause = cause.__cause__ or cause.__context__
    return str(error)
