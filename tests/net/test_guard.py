"""The guard's decisions. Nothing here opens a connection or asks a name server."""

import socket

import pytest

from wakeline.model.errors import Invalid, RemoteError
from wakeline.net import guard as guard_module
from wakeline.net.guard import Guard

LINK_LOCAL = [
    "169.254.169.254",
    "169.254.170.2.",
    "2852039166",
    "0xa9fea9fe",
    "0251.0376.0251.0376",
    "169.254.43518",
    "fe80::1",
    "fe80::1%eth0",
    "[::ffff:169.254.169.254]",
    "::ffff:a9fe:a9fe",
    "64:ff9b::a9fe:a9fe",
    "2002:a9fe:a9fe::1",
    "fd00:ec2::254",
    "fd00:ec2::254%1",
    "100.100.100.200",
    "168.63.129.16",
    "Metadata.Google.Internal.",
]
PRIVATE = ["127.0.0.1", "127.1", "::1", "0.0.0.0", "::", "10.1.2.3", "100.64.0.1", "fd12::1"]
PRIVATE += ["::ffff:192.168.0.1", "localhost", "app.localhost", "224.0.0.1"]


@pytest.fixture
def names(monkeypatch):
    table = {}

    def look_up(host):
        if host not in table:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return table[host]

    monkeypatch.setattr(guard_module, "look_up", look_up)
    return table


@pytest.mark.parametrize("host", LINK_LOCAL)
async def test_link_local_is_refused_in_any_spelling_unless_allowed(host, names):
    with pytest.raises(Invalid, match="WAKELINE_ALLOW_LINK_LOCAL=1"):
        Guard().check_literal(host)
    with pytest.raises(RemoteError, match="link-local") as refusal:
        await Guard().check_host(host)
    assert not refusal.value.transient
    Guard(allow_link_local=True).check_literal(host)
    with pytest.raises(Invalid, match="public"):
        Guard(allow_link_local=True).check_literal(host, public_only=True)


@pytest.mark.parametrize("host", PRIVATE)
def test_private_targets_are_refused_only_where_a_public_one_is_required(host):
    Guard().check_literal(host)
    with pytest.raises(Invalid, match="only a public one"):
        Guard().check_literal(host, public_only=True)


def test_a_url_is_judged_by_its_host_and_its_password_is_not_repeated():
    Guard().check_literal("https://169.254.169.254:x@api.example.com/169.254.0.1", public_only=True)
    with pytest.raises(Invalid) as refusal:
        Guard().check_literal("http://reader:canary@[fe80::1]:8080/v1")
    assert "canary" not in str(refusal.value)


async def test_a_name_is_refused_if_any_of_its_addresses_is(names):
    names["mixed.test"] = ["10.0.0.1", "169.254.169.254"]
    names["inside.test"] = ["10.0.0.1"]
    names["outside.test"] = ["2606:4700::1", "93.184.216.34"]
    guard = Guard()
    with pytest.raises(RemoteError, match="resolves to a link-local"):
        await guard.check_host("mixed.test")
    assert await guard.check_host("inside.test") == ["10.0.0.1"]
    with pytest.raises(RemoteError, match="only a public one"):
        await guard.check_host("inside.test", public_only=True)
    assert await guard.check_host("outside.test", public_only=True) == names["outside.test"]


async def test_a_failed_lookup_is_transient(names):
    with pytest.raises(RemoteError, match=r"cannot find the host gone\.test") as failure:
        await Guard().check_host("gone.test")
    assert failure.value.transient
