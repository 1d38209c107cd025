import pytest

from wakeline.model.secrets import MASK, mask_url, scrub, url_secrets

# Tokens are put together here, so that no scanner takes this file for a leak.
SHORT = "Zq8wXk3vTn5r"
LONG = SHORT * 3
HEX = "023e105f4ecef8ad9ca31a8372d0c353"
UUID = "3f2b8c1e-9d4a-4e7b-a6c5-0f1e2d3c4b5a"


@pytest.mark.parametrize(
    ("path", "token"),
    [
        ("/{}/getUpdates", f"bot123456:AA{LONG}"),
        ("/{}/getUpdates", f"bot123456%3AAA{LONG}"),
        ("/feeds/{}", f"ghp_{LONG}"),
        ("/feeds/{}?page=2", f"sk_live_{SHORT}"),
        ("/feeds/{}#top", f"eyJ{SHORT}.eyJ{SHORT}.{SHORT}"),
        ("/token/{}/orders", SHORT),
        ("/token/{}", UUID),
        ("/token/{}", "abcdefghijklmnopqrstuvwxyz"),
        ("/apikey/{}", "XYZABCDEFGHIJ"),
        ("/v1/API-Key/{}/", HEX),
        ("/key/{}", f"{SHORT}%2B=="),
        ("/access_token/{}", f"{SHORT}.json"),
        ("/auth/{}", SHORT),
    ],
)
def test_a_token_in_a_path_is_known_by_its_prefix_or_its_place(path, token):
    url = "https://api.example" + path.format(token)
    assert mask_url(url) == mask_url(mask_url(url)) == url.replace(token, MASK)
    assert scrub(f"no {token} here", url_secrets(url)) == f"no {MASK} here"


@pytest.mark.parametrize(
    "path",
    [
        "/auth/sessions",
        "/code/repos",
        "/oauth/token/introspection",
        "/auth/signInWithPassword",
        "/auth/v1alpha1/password-policies",
        "/auth/oauth2-clients.json",
        "/token/2026-01-31",
        "/key/PROJ-1234",
        "/key/123456789012",
        "/token/{token_id}",
        f"/accounts/{HEX}/jobs/{UUID}/{LONG}",
        f"/tokens/{UUID}",
        f"/secrets/{HEX}/versions",
        f"/password-resets/{UUID}",
        f"/code/{HEX}",
        f"/auth/{UUID}",
        f"/turkey/{HEX}",
        "/repos/acme/pypi-download-statistics-api-v2",
        f"/search?under=/token/{SHORT}",
    ],
)
def test_names_and_ids_in_a_path_stay(path):
    url = "https://api.example" + path
    assert (mask_url(url), url_secrets(url)) == (url, [])


def test_a_host_is_no_segment():
    assert mask_url(f"http://auth/{SHORT}") == f"http://auth/{SHORT}"


def test_a_token_is_scrubbed_without_what_its_segment_adds():
    secrets = url_secrets(f"https://api.example/bot123456:AA{LONG}/token/{HEX}.json")
    assert scrub(f"123456:AA{LONG} {HEX}", secrets) == f"{MASK} {MASK}"
