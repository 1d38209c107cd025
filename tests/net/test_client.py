import asyncio
import base64
import gzip
import itertools
import logging
import os
import time
import tracemalloc

import pytest

from tests.support.certificates import self_signed
from tests.support.mock_http import HANG, HANG_UP, MockServer, Reply
from wakeline.model.errors import RemoteError
from wakeline.net import guard
from wakeline.net.client import Http

KEY = {"X-API-Key": "canary-key"}
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """No proxy from the machine's environment, and every name is this machine."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(guard, "look_up", lambda host: ["127.0.0.1"])


@pytest.fixture
async def http(clock):
    client = Http(clock)
    yield client
    await client.aclose()


async def failure(request):
    with pytest.raises(RemoteError) as raised:
        await request
    return raised.value


def with_secrets(url):
    return url.replace("//", "//reader:canary%40one@") + "/canary-path?token=canary-query"


def trickle():
    while True:
        yield b" "
        time.sleep(0.01)


async def test_a_request_is_sent_as_given_and_a_status_is_not_raised(http):
    with MockServer(Reply(404, "gone", {"X-Trace": "1"})) as api:
        reply = await http.request("post", api.url + "/a?b=c%2Cd;e", headers=KEY, body=b"{}")
    [sent] = api.requests
    assert (sent.method, sent.path, sent.body) == ("POST", "/a?b=c%2Cd;e", b"{}")
    assert sent.headers["x-api-key"] == "canary-key"
    assert (reply.status, reply.body, reply.headers["x-trace"]) == (404, b"gone", "1")


async def test_a_login_in_the_url_is_basic_auth_and_its_echo_is_hidden(http):
    with MockServer(lambda sent: Reply(401, f"bad {sent.headers['Authorization']}")) as api:
        reply = await http.request("GET", with_secrets(api.url))
    login = base64.b64encode(b"reader:canary@one").decode()
    assert api.requests[0].headers["Authorization"] == f"Basic {login}"
    assert login not in reply.error().message and "reader" not in reply.url


async def test_cookies_are_not_kept(http):
    with MockServer(Reply(headers={"Set-Cookie": "session=1"})) as api:
        await http.request("GET", api.url)
        await http.request("GET", api.url)
    assert api.requests[1].headers["Cookie"] is None


async def test_failures_are_transient_and_no_error_or_log_holds_the_url(http, caplog):
    for name in (None, "httpx2", "httpcore2", "httpcore2.http11"):
        caplog.set_level(logging.DEBUG, name)
    with MockServer(Reply(302, headers={"Location": "/canary-next"}), HANG_UP) as api:
        url = with_secrets(api.url)
        errors = [await failure(http.request("GET", url))]
        api.script(HANG)
        errors.append(await failure(http.request("GET", url, seconds=0.05)))
    errors.append(await failure(http.request("GET", url)))
    for error, cause in zip(errors, ["hung up", "timed out", "connection refused"], strict=True):
        assert error.transient and cause in error.message and api.url in error.message
    assert "canary" not in f"{errors} {caplog.text}"


async def test_a_bad_url_or_header_is_a_final_error(http):
    assert not (await failure(http.request("GET", "file:///tmp/x"))).transient
    with MockServer() as api:
        error = await failure(http.request("GET", api.url, headers={"A": "canary\r\nB: c"}))
    assert not error.transient and "canary" not in error.message and api.requests == []


async def test_the_deadline_holds_for_a_reply_that_trickles(http):
    with MockServer(lambda _: Reply(200, trickle())) as api:
        assert "timed out" in (await failure(http.request("GET", api.url, seconds=0.2))).message


async def test_hanging_requests_do_not_hold_up_another(http):
    with MockServer(HANG) as stuck, MockServer() as healthy:
        waiting = [asyncio.create_task(http.request("GET", stuck.url)) for _ in range(110)]
        await stuck.received(110)
        assert (await http.request("GET", healthy.url)).status == 200
        assert not any(task.done() for task in waiting)
    await asyncio.gather(*waiting, return_exceptions=True)


async def test_an_endless_reply_is_refused_or_cut(http):
    with MockServer(lambda _: Reply(200, itertools.repeat(b"x" * 999))) as api:
        error = await failure(http.request("GET", api.url, max_bytes=5000))
        cut = await http.request("GET", api.url, max_bytes=5000, truncate=True)
    assert "5,000 bytes" in error.message and cut.body == b"x" * 5000


@pytest.mark.parametrize("headers", [{"Content-Length": 99}, GZIP], ids=["short", "bad_gzip"])
async def test_a_broken_body_fails_unless_only_the_status_counts(http, headers):
    with MockServer(Reply(200, "ok", headers)) as api:
        assert (await failure(http.request("GET", api.url))).transient
        assert (await http.request("GET", api.url, truncate=True)).status == 200
        api.script(Reply(401, "no", headers))
        assert (await http.request("GET", api.url)).status == 401


async def test_gzip_is_read_whole_but_never_inflated_past_the_cap(http):
    bomb = gzip.compress(bytes(2**20)) * 200
    two_members = gzip.compress(b"a") + gzip.compress(b"b")
    with MockServer(Reply(200, two_members, GZIP), Reply(200, bomb, GZIP)) as api:
        assert (await http.request("GET", api.url, headers={"Accept-Encoding": "br"})).body == b"ab"
        tracemalloc.start()
        try:
            error = await failure(http.request("GET", api.url, max_bytes=2**20))
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert api.requests[0].headers.get_all("Accept-Encoding") == ["gzip"]
    assert "over the limit" in error.message and peak < 20 * 2**20


@pytest.mark.parametrize("status, method, body", [(307, "POST", b"{}"), (302, "GET", b"")])
async def test_a_redirect_within_the_origin_keeps_the_headers(http, status, method, body):
    with MockServer(Reply(status, headers={"Location": "b"}), {}) as api:
        reply = await http.request("POST", api.url + "/v1/a", headers=KEY, body=b"{}")
    sent = api.requests[1]
    assert (sent.method, sent.body, sent.headers["X-API-Key"]) == (method, body, "canary-key")
    assert reply.url == api.url + "/v1/b"


async def test_another_origin_gets_nothing_and_cannot_send_the_credential_back(http):
    with MockServer() as home, MockServer(Reply(302, headers={"Location": home.url})) as other:
        home.script(Reply(302, headers={"Location": other.url}), {})
        await http.request("POST", with_secrets(home.url), headers=KEY, body=b"canary")
    for sent in (other.requests[0], home.requests[1]):
        assert sent.headers["Authorization"] is None and "canary" not in f"{sent.headers}{sent}"


async def test_a_body_is_not_taken_to_another_origin(http):
    with MockServer() as other, MockServer(Reply(307, headers={"Location": other.url})) as home:
        error = await failure(http.request("POST", home.url, body=b"canary"))
        assert (await http.request("POST", home.url, follow_redirects=False)).status == 307
    assert other.url in error.message and other.requests == []


@pytest.mark.parametrize("location, cause", [("/", "more than 10"), ("ftp://a.test", "http://")])
async def test_a_redirect_that_leads_nowhere_is_named(http, location, cause):
    with MockServer(Reply(302, headers={"Location": location})) as api:
        assert cause in (await failure(http.request("GET", api.url))).message


async def test_the_guard_is_asked_for_every_hop_and_its_addresses_are_used(http, monkeypatch):
    asked = []

    async def check_host(host, *, public_only):
        asked.append((host, public_only))
        if host == "refused.test":
            raise RemoteError("refused")
        return ["127.0.0.1"]

    monkeypatch.setattr(http.guard, "check_host", check_host)
    with MockServer() as api:
        api.script(Reply(302, headers={"Location": f"http://refused.test:{api.port}"}))
        error = await failure(http.request("GET", f"http://a.test:{api.port}", public_only=True))
    assert error.message == "refused" and asked == [("a.test", True), ("refused.test", True)]
    assert [sent.headers["Host"] for sent in api.requests] == [f"a.test:{api.port}"]


async def test_the_environments_proxy_is_used_except_where_it_says_not_to(clock, monkeypatch):
    with MockServer() as proxy, MockServer() as api:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", "//u:p@"))
        monkeypatch.setenv("NO_PROXY", "10.0.0.0/8, .inside.test")
        http = Http(clock)
        for host in ("outside.test", "app.inside.test", "127.0.0.1"):
            await http.request("GET", f"http://{host}:{api.port}/v1")
        refusal = await failure(http.request("GET", "http://outside.test/", public_only=True))
    [sent] = proxy.requests
    assert sent.path == f"http://outside.test:{api.port}/v1" and len(api.requests) == 2
    assert sent.headers["Proxy-Authorization"] == "Basic dTpw"
    assert "only a public one" in refusal.message


async def test_tls_is_verified_against_the_systems_authorities(clock, tmp_path, monkeypatch):
    tls, pem = self_signed(tmp_path)
    with MockServer(tls=tls) as api:
        assert "SSL_CERT_FILE" in (await failure(Http(clock).request("GET", api.url))).message
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        trusting = Http(clock)
        assert (await trusting.request("GET", api.url)).status == 200
        wrong_name = await failure(trusting.request("GET", f"https://other.test:{api.port}"))
    assert "not trusted" in wrong_name.message and len(api.requests) == 1
