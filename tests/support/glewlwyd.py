"""A real OpenID provider on loopback: Glewlwyd, as Debian installs it."""

import json
import shutil
import socket
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import httpx2
import pytest
from joserfc.jwk import ECKey

from wakeline.model.settings import OidcSettings

CLIENT, SECRET, PASSWORD = "wakeline", "client-secret-of-the-tests", "password"
_SCHEMA = Path("/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3")
_SHARE = Path("/usr/share/glewlwyd")
_CONFIG = """
port={port}
bind_address="127.0.0.1"
external_url="{url}"
login_url="login.html"
api_prefix="api"
static_files_path="{home}/webapp/"
static_files_mime_types=(
  {{extension=".html" mime_type="text/html"}},
  {{extension=".css" mime_type="text/css"}},
  {{extension=".js" mime_type="application/javascript"}},
  {{extension=".json" mime_type="application/json"}}
)
log_mode="console"
log_level="WARNING"
cookie_secure=0
session_key="glewlwyd"
admin_scope="g_admin"
profile_scope="g_profile"
hash_algorithm="SHA512"
user_module_path="/usr/lib/glewlwyd/user"
client_module_path="/usr/lib/glewlwyd/client"
user_auth_scheme_module_path="/usr/lib/glewlwyd/scheme"
plugin_module_path="/usr/lib/glewlwyd/plugin"
database={{type="sqlite3" path="{home}/db"}}
"""


class Glewlwyd:
    """It requires PKCE, and takes each refresh token once."""

    def __init__(self, home):
        if not shutil.which("glewlwyd"):
            pytest.fail("these tests need Glewlwyd: install Debian's package glewlwyd")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.issuer = f"{self.url}/api/oidc"
        self._people = set()
        self._lay_out(home)
        (home / "conf").write_text(_CONFIG.format(port=port, url=self.url, home=home))
        self.log = home / "log"
        with self.log.open("w") as log:
            command = ["glewlwyd", f"--config-file={home}/conf"]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        self._admin = httpx2.Client(base_url=f"{self.url}/api", trust_env=False)

    def _lay_out(self, home):
        shutil.copytree(_SHARE / "webapp", home / "webapp", ignore=lambda *_: ["config.json"])
        shutil.copy(_SHARE / "templates/config.json", home / "webapp")
        groups = {"groups": {"multiple": True, "read": True, "write": True}}
        users = {"use-glewlwyd-connection": True, "pbkdf2-iterations": 1, "data-format": groups}
        with closing(sqlite3.connect(home / "db")) as database, database:
            database.executescript("PRAGMA synchronous = OFF;" + _SCHEMA.read_text())
            change = "UPDATE g_user_module_instance SET gumi_parameters = ?"
            database.execute(change, [json.dumps(users)])
            database.execute(
                "UPDATE g_client_module_instance "
                "SET gcmi_parameters = json_set(gcmi_parameters, '$.pbkdf2-iterations', 1)"
            )

    def set_up(self):
        while not self._is_up():
            assert self._process.poll() is None, self.log.read_text()
            time.sleep(0.02)
        self._call("POST", "/auth/", {"username": "admin", "password": PASSWORD})
        key = ECKey.generate_key("P-256", {"kid": "one", "alg": "ES256"})
        groups = {"name": "groups", "user-property": "groups", "type": "string", "mandatory": True}
        parameters = {
            "iss": self.issuer,
            "jwks-private": json.dumps({"keys": [key.as_dict(private=True)]}),
            "jwks-show": True,
            "access-token-duration": 3600,
            "refresh-token-duration": 86400,
            "code-duration": 600,
            "refresh-token-one-use": "always",
            "allow-non-oidc": False,
            "allowed-scope": ["openid"],
            "subject-type": "public",
            "email-claim": "mandatory",
            "claims": [groups | {"on-demand": False, "scope": []}],
            "pkce-allowed": True,
            "pkce-required": True,
            **{f"auth-type-{one}-enabled": True for one in ("code", "refresh", "id-token")},
        }
        plugin = {"module": "oidc", "name": "oidc", "display_name": "OIDC"}
        self._call("POST", "/mod/plugin/", plugin | {"parameters": parameters})
        self._call("POST", "/client/", self._client([]))

    def settings(self, grants):
        return OidcSettings(self.issuer, CLIENT, grants, SECRET)

    def register(self, server_url):
        self._call("PUT", f"/client/{CLIENT}", self._client([f"{server_url}/login/oidc/callback"]))

    def put_person(self, name, *groups):
        person = {"username": name, "email": f"{name}@example.com", "groups": list(groups)}
        person |= {"scope": ["openid", "g_profile"], "enabled": True}
        if name in self._people:
            self._call("PUT", f"/user/{name}", person)
        else:
            self._call("POST", "/user/", person | {"password": PASSWORD})
        self._people.add(name)

    def remove_person(self, name):
        self._call("DELETE", f"/user/{name}")
        self._people.remove(name)

    async def answer(self, name, authorization_url):
        """What its login page does for this person. Returns where it then sends the browser."""
        async with httpx2.AsyncClient(base_url=f"{self.url}/api", trust_env=False) as http:
            await http.post("/auth/", json={"username": name, "password": PASSWORD})
            await http.put(f"/auth/grant/{CLIENT}", json={"scope": "openid"})
            return (await http.get(f"{authorization_url}&g_continue")).headers["location"]

    def close(self):
        self._admin.close()
        self._process.kill()
        self._process.wait()

    def _client(self, callbacks):
        return {
            "client_id": CLIENT,
            "name": "Wakeline",
            "confidential": True,
            "client_secret": SECRET,
            "redirect_uri": callbacks,
            "authorization_type": ["code", "refresh_token"],
            "token_endpoint_auth_method": ["client_secret_basic"],
            "scope": [],
            "enabled": True,
        }

    def _is_up(self):
        try:
            return self._admin.get(f"{self.url}/config").is_success
        except httpx2.TransportError:
            return False

    def _call(self, method, path, body=None):
        reply = self._admin.request(method, path, json=body)
        assert reply.is_success, f"{path}: {reply.text} {self.log.read_text()[-2000:]}"


@pytest.fixture(scope="session")
def glewlwyd(tmp_path_factory):
    with closing(Glewlwyd(tmp_path_factory.mktemp("glewlwyd"))) as provider:
        provider.set_up()
        yield provider
