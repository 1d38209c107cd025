"""Which addresses Wakeline may connect to.

Link-local addresses are where clouds hand out a machine's credentials, so they are refused.
Loopback and private ranges are where the systems that Wakeline watches live, so they are not.
"""

import asyncio
import contextlib
import socket
from concurrent.futures import ThreadPoolExecutor
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from urllib.parse import urlsplit

from wakeline.model.errors import Invalid, RemoteError

Address = IPv4Address | IPv6Address

_METADATA_NAMES = {"metadata.google.internal", "metadata.goog", "instance-data.ec2.internal"}
_METADATA_ADDRESSES = {
    ip_address("100.100.100.200"),  # Alibaba Cloud
    ip_address("168.63.129.16"),  # Azure
    ip_address("192.0.0.192"),  # Oracle Cloud
    ip_address("fd00:ec2::23"),  # AWS, pod identity
    ip_address("fd00:ec2::254"),  # AWS
    ip_address("fd20:ce::254"),  # Google Cloud
}
# IPv6 ranges whose last 32 bits are an IPv4 address: mapped, compatible and NAT64.
_ENDS_IN_IPV4 = [IPv6Network(prefix) for prefix in ("::ffff:0:0/96", "::/96", "64:ff9b::/96")]
_LOOKUPS_AT_ONCE = 64


class Guard:
    def __init__(self, *, allow_link_local: bool = False) -> None:
        self._allow_link_local = allow_link_local
        # The loop's own resolver has a few threads, which one dead name server would fill.
        self._lookups = ThreadPoolExecutor(_LOOKUPS_AT_ONCE, thread_name_prefix="dns")

    def check_literal(self, url_or_host: str, *, public_only: bool = False) -> None:
        """Raises Invalid for a target that is refused as it is written. Asks no name server."""
        host = url_or_host
        if "://" in host:
            try:
                host = urlsplit(host).hostname or ""
            except ValueError:
                raise Invalid("is not a valid URL; check its host") from None
        if reason := self._refusal(host, public_only):
            raise Invalid(f"{host} is {reason}")

    async def check_host(self, host: str, *, public_only: bool = False) -> list[str]:
        """The host's addresses, if all are allowed. Connect to these, as a name can change.

        A refusal is a final RemoteError, and a failed lookup a transient one.
        """
        if reason := self._refusal(host, public_only):
            raise RemoteError(f"{host} is {reason}")
        if (address := literal_address(host)) is not None:
            return [str(address)]
        try:
            found = await asyncio.get_running_loop().run_in_executor(self._lookups, look_up, host)
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or "it is not a valid name"
            raise RemoteError(f"cannot find the host {host}: {cause}", transient=True) from None
        for candidate in found:
            if reason := self._refusal(candidate, public_only):
                raise RemoteError(f"{host} resolves to {reason}")
        return found

    def close(self) -> None:
        self._lookups.shutdown(wait=False, cancel_futures=True)

    def _refusal(self, host: str, public_only: bool) -> str | None:
        address = literal_address(host)
        if address is None:
            is_metadata = host.lower().rstrip(".") in _METADATA_NAMES
            is_public = not is_metadata and not is_loopback(host)
        else:
            address = _reached(address)
            is_metadata = address.is_link_local or address in _METADATA_ADDRESSES
            is_public = not is_metadata and address.is_global and not address.is_multicast
        if public_only and not is_public:
            return "a loopback, private or link-local address, and only a public one is allowed"
        if is_metadata and not self._allow_link_local:
            return (
                "a link-local or cloud metadata address, which is refused; "
                "start the server with WAKELINE_ALLOW_LINK_LOCAL=1 to allow it"
            )
        return None


def look_up(host: str) -> list[str]:
    entries = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in entries))


def literal_address(host: str) -> Address | None:
    """The address that a host spells, also in decimal, octal, hex or short form."""
    host = host.strip("[]").rstrip(".")
    with contextlib.suppress(ValueError):
        return ip_address(host)
    with contextlib.suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host))
    return None


def is_loopback(host: str) -> bool:
    if (address := literal_address(host)) is not None:
        return _reached(address).is_loopback
    return host.lower().rstrip(".").rpartition(".")[2] == "localhost"


def _reached(address: Address) -> Address:
    """Where packets end up: without an IPv6 zone, and an IPv4 address out of its wrapping."""
    if isinstance(address, IPv4Address) or address.is_loopback:
        return address
    if any(address in network for network in _ENDS_IN_IPV4):
        return IPv4Address(address.packed[-4:])
    return address.sixtofour or IPv6Address(address.packed)
