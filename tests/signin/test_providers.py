"""What the real provider cannot be made to send: faulty tokens, and other providers' habits."""

import json
from urllib.parse import parse_qsl

import httpx2
import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey, RSAKey
from joserfc.jws import JWSRegistry

from tests.signin.team import GRANTS, is_signed_in, leave_for_provider
from tests.support.mock_http import MockServer, Reply
from tests.support.server import TOKEN
from wakeline.cli.oidc_settings import oidc_settings
from wakeline.model.errors import Invalid
from wakeline.model.roles import Grant
from wakeline.model.settings import OidcSettings
from wakeline.signin.claims import groups_in, name_in

KEY = RSAKey.generate_key(2048, {"kid": "k"})
SECRET = "the client's secret, of 32 bytes or more"


class Scripted:
    def __init__(self, clock):
        self.clock, self.mock = clock, MockServer(self._reply)
        self.reset()

    def reset(self):
        self.claims, self.userinfo, self.metadata, self.failure = {}, {"sub": "1"}, {}, None
        self.tokens = {"access_token": "access-token-1", "refresh_token": "refresh-token-1"}
        self.key, self.algorithm = KEY, "RS256"

    async def sign_in(self):
        self.asked = httpx2.URL(await leave_for_provider(self.tab, "/login")).params
        return await self.tab.open(f"/login/oidc/callback?code=code-1&state={self.asked['state']}")

    def _reply(self, request):
        url = self.mock.url
        if request.path == "/token":
            return self.failure or {"id_token": self._id_token()} | self.tokens
        if request.path == "/keys":
            return {"keys": [KEY.as_dict(private=False)]}
        if request.path == "/userinfo":
            return self.userinfo
        endpoints = {
            f"{one}_endpoint": f"{url}/{one}" for one in ("authorization", "token", "userinfo")
        }
        return {"issuer": url, "jwks_uri": f"{url}/keys", **endpoints} | self.metadata

    def _id_token(self):
        now = self.clock.now() // 1_000_000
        claims = {"iss": self.mock.url, "sub": "1", "aud": "wakeline", "iat": now, "exp": now + 300}
        claims |= {"nonce": self.asked["nonce"], "groups": ["sre"]} | self.claims
        header, registry = (
            {"alg": self.algorithm, "kid": "k"},
            JWSRegistry(algorithms=[self.algorithm]),
        )
        return jwt.encode(
            header, {k: v for k, v in claims.items() if v}, self.key, registry=registry
        )


@pytest.fixture
async def provider(start_server, open_tab, clock):
    scripted = Scripted(clock)
    oidc = OidcSettings(scripted.mock.url, "wakeline", GRANTS, SECRET)
    with scripted.mock:
        scripted.tab = open_tab(await start_server(root_token=TOKEN, oidc=oidc))
        yield scripted


@pytest.mark.filterwarnings("ignore:.*none.*")
async def test_a_faulty_token_lets_nobody_in(provider, clock):
    faults = [
        ({"claims": {"aud": "another"}}, "'aud'"),
        ({"claims": {"aud": "another", "azp": "wakeline"}}, "'aud'"),
        ({"claims": {"aud": ["wakeline", "another"], "azp": "another"}}, "'azp'"),
        ({"claims": {"iss": "https://other.invalid"}}, "'iss'"),
        ({"claims": {"exp": clock.now() // 1_000_000 - 61}}, "expired"),
        ({"claims": {"exp": None}}, "'exp'"),
        ({"claims": {"sub": None}}, "'sub'"),
        ({"claims": {"nonce": "another"}}, "'nonce'"),
        ({"claims": {"nonce": None}}, "'nonce'"),
        ({"key": RSAKey.generate_key(2048)}, "bad_signature"),
        ({"key": ECKey.generate_key(), "algorithm": "ES256"}, "not valid"),
        ({"key": OctKey.import_key(SECRET), "algorithm": "HS256"}, "not valid"),
        ({"key": OctKey.import_key(SECRET), "algorithm": "none"}, "not valid"),
        ({"tokens": {"access_token": "a", "id_token": "not.a.token"}}, "not valid"),
        ({"tokens": {"access_token": "a", "id_token": None}}, "no ID token"),
        ({"claims": {"groups": None}, "userinfo": {"sub": "2", "groups": ["sre"]}}, "someone else"),
        ({"claims": {"groups": None, "_claim_names": {"groups": "src1"}}}, "200 groups"),
        ({"failure": Reply(200, "<html>")}, "did not answer as OpenID asks"),
    ]
    for fault, reason in faults:
        vars(provider).update(fault)
        assert reason in await provider.sign_in(), fault
        assert not await is_signed_in(provider.tab)
        provider.reset()
    assert "Overview" in await provider.sign_in()


async def test_a_provider_with_another_name_or_no_tls_is_not_used(provider):
    for metadata, reason in (
        ({"issuer": "https://other.invalid"}, "calls itself"),
        ({"authorization_endpoint": "http://other.invalid/auth"}, "must use https"),
    ):
        provider.metadata = metadata
        await provider.tab.http.get("/login/oidc", follow_redirects=False)
        assert reason in await provider.tab.open("/login")


async def test_it_goes_by_what_the_provider_offers(provider):
    provider.metadata = {
        "scopes_supported": ["openid", "offline_access", "phone"],
        "token_endpoint_auth_methods_supported": ["client_secret_post"],
    }
    provider.claims, provider.userinfo = {"groups": None}, {"sub": "1", "groups": "sre"}
    assert "Overview" in await provider.sign_in()
    assert provider.asked["scope"] == "openid profile email offline_access"
    [grant] = (one for one in provider.mock.requests if one.body)
    assert dict(parse_qsl(grant.body.decode()))["client_secret"] == SECRET


async def test_while_the_provider_is_down_nobody_gets_in_and_no_session_is_lost(
    provider, clock, caplog
):
    await provider.sign_in()
    provider.failure = Reply(503, f"cannot look up refresh-token-1 for {SECRET}")
    clock.advance("5m")
    shown = await provider.tab.open("/incidents", 503) + caplog.text
    assert "cannot look up" in shown and "refresh-token-1" not in shown and SECRET not in shown
    provider.reset()
    assert await is_signed_in(provider.tab)


@pytest.mark.parametrize("case", ["no refresh token", "someone else"])
async def test_groups_that_cannot_be_confirmed_end_the_session(provider, clock, case):
    if case == "no refresh token":
        del provider.tokens["refresh_token"]
    await provider.sign_in()
    provider.claims = {"sub": "2"} if case == "someone else" else {}
    clock.advance("299s")
    assert await is_signed_in(provider.tab)
    clock.advance("1s")
    assert not await is_signed_in(provider.tab)


@pytest.mark.parametrize(
    ("claim", "claims", "groups"),
    [
        ("realm_access.roles", {"realm_access": {"roles": ["sre"]}}, ["sre"]),
        ("https://example.com/groups", {"https://example.com/groups": ["sre"]}, ["sre"]),
        ("hd", {"hd": "example.com"}, ["example.com"]),
        ("email", {"email": "a@example.com", "email_verified": True}, ["a@example.com"]),
        ("email", {"email": "a@example.com"}, None),
        ("groups.of", {"groups": ["sre"]}, None),
    ],
)
def test_where_groups_are_found(claim, claims, groups):
    assert groups_in(claims, claim) == groups


def test_an_unverified_address_is_nobodys_name():
    claims = {"sub": "1", "email": "boss@example.com", "preferred_username": "al\nx"}
    assert name_in(claims | {"email_verified": "false"}) == "al x"


@pytest.fixture
def settings_with(monkeypatch):
    def read(**variables):
        usual = {"ISSUER": "https://id.example.com", "CLIENT_ID": "w", "ROLES": "sre: admin"}
        for name, value in (usual | variables).items():
            monkeypatch.setenv(f"WAKELINE_OIDC_{name}", value)
        return oidc_settings()

    return read


def test_roles_are_read_from_yaml_or_json(settings_with):
    grants = (Grant("007", "admin"), Grant("cn=a,ou=b", "viewer", "shop"))
    assert settings_with(ROLES="\n  007: Admin\r\n  cn=a,ou=b: {shop: viewer}").grants == grants
    as_json = json.dumps({"007": "admin", "cn=a,ou=b": {"shop": "viewer"}})
    assert settings_with(ROLES=as_json).grants == grants


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"ISSUER": ""}, "ISSUER: is needed too"),
        ({"ROLES": ""}, "ROLES: is needed too"),
        ({"ISSUER": "http://id.example.com"}, "must use https"),
        ({"ROLES": "sre=admin"}, "write it like"),
        ({"ROLES": "{sre: owner}"}, "has the role 'owner'"),
        ({"ROLES": "{sre: [admin]}"}, "one role"),
        ({"ROLES": "{sre: {}}"}, "one role"),
    ],
)
def test_a_faulty_setting_stops_the_start(settings_with, variables, reason):
    with pytest.raises(Invalid, match=reason):
        settings_with(**variables)
