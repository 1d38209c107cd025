import json

import pytest

from wakeline.model.redaction import REDACTED, redact, redact_field

SECRET = "Zq8wXk3vTn5rLm2p"
# Tokens are put together here, so that no scanner takes this file for a leak.
TOKEN = SECRET * 2


@pytest.mark.parametrize(
    "line",
    [
        "password={} user=bob",
        "DB_PASSWORD: {}",
        "host=db password='{} more' dbname=shop",
        'config {{"clientSecret": "{}", "retries": 3}}',
        '{{\\"api_key\\":\\"{}\\",\\"n\\":1}}',
        "{{'aws_secret_access_key': '{}'}}",
        "GET /v1?page=2&access_token={}&x=1",
        "GET /maps?key={}",
        "redirect=%2Fcb%3Ftoken%3D{}",
        "Server=db;User Id=sa;Pwd={}",
        "Authorization: Bearer {}",
        "Authorization: Basic {}==",
        "X-Api-Key: {}",
        "sent bearer {} upstream",
        "Cookie: theme=dark; sid={}",
        "postgres://app:{}@db:5432/shop",
        "redis://:{}@cache",
        "amqp://app:pa/s#s@{}@queue/vhost",
        "postgres://app:12/{}@db/shop",
        "cut short postgres://app:{}…",
        "app:{}@tcp(db:3306)/shop",
        "https://{}0000@github.com/shop.git",
        "https://hooks.slack.com/services/T000/B000/{}",
        "mysqldump --password {} shop",
        "submit --db.password {} --queue night",
        "submit -password {} -queue night",
        "submit --DB_PASSWORD\t{}",
        "java -Dspring.datasource.password={} -jar app.jar",
        "keytool -storepass  '{} x'",
        "Command '['submit', '--db-password', '{}', '-v']' returned 1",
        '{{"args":["--token","{}"]}}',
        "args: [submit, --password, {}, -v]",
        "headers=[('X-Api-Key', '{}')]",
        "mysql -h db -u app -p{} shop",
        "sshpass -p {} ssh db",
        "docker login -u ci -p {} registry",
        "redis-cli -h cache -a {} ping",
        "CONFIG SET requirepass {}",
        "ENV DB_PASSWORD {}",
        "aws configure set aws_secret_access_key {}",
        "machine db login bob password {}",
        "password            = {}",
        "Map(password -> {})",
        "password_confirmation={}",
        "password=b'{}'",
        'Config {{ password: Some("{}") }}',
        '["password"]=> string(16) "{}"',
        "\x1b[36mpassword\x1b[0m=\x1b[1m{}\x1b[0m",
        "{{'name': 'DB_PASSWORD', 'value': '{}'}}",
        '{{"name":"DB_PASSWORD","value":"{}"}}',
        '{{"key":"db.password","value":{{"stringValue":"{}"}}}}',
        "{{Name:DB_PASSWORD Value:{} ValueFrom:nil}}",
        "- name: DB_PASSWORD\n  value: {}",
        '<property name="password" value="{}"/>',
        '<wsse:Password Type="text">{}</wsse:Password>',
        "curl -u bob:{} https://example.com",
        "ALTER ROLE app PASSWORD '{}'",
        "<password>{}</password>",
        "-----BEGIN RSA PRIVATE KEY----- {} -----END RSA PRIVATE KEY-----",
        "-----BEGIN PRIVATE KEY----- {}",
        'cut short {{"token": "{}',
    ],
)
def test_a_secret_is_known_by_its_place(line):
    hidden = redact(line.format(SECRET))
    assert SECRET not in hidden and REDACTED in hidden
    assert redact(hidden) == hidden


@pytest.mark.parametrize(
    "token",
    [
        *(prefix + TOKEN for prefix in ("ghp_", "glpat-", "xoxb-", "sk-ant-", "sk_live_", "AIza")),
        f"eyJ{SECRET}.eyJ{SECRET}.{SECRET}",
        "AKIA" + SECRET.upper(),
        f"bot123456:AA{TOKEN}",
        f"123456:AA{TOKEN}",
    ],
)
def test_a_token_is_known_by_its_issuers_prefix(token):
    assert redact(f"rejected {token}, retrying") == f"rejected {REDACTED}, retrying"


@pytest.mark.parametrize(
    "line",
    [
        "trace_id=4bf92f3577b34da6a3ce929d0e0e4736 span_id=00f067aa0ba902b7",
        "deployed 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "order 0b23bd3e-876a-4af3-b920-c50a90c90b04 key=checkout status_code=500",
        "invalid token: expired",
        "password authentication failed for user bob",
        "Basic authentication is disabled, and the bearer token is missing",
        "max_tokens=4096 bypass=1 passed: 12",
        "calling auth:8080 timed out; auth: connection refused",
        "https://example.com:8443/users/bob@example.com",
        "task-manager-deployment-7d9f8b6c5d-x2k4q restarted",
        "docker login --password-stdin registry",
        "submit --no-password --queue night",
        "POST /reset-password returned 500",
        "mysql -P 3306 -h db failed; ssh -p 2222 db",
        "could not set auth.token for user 7",
        "missing fields: ['password', 'email']",
        "usage: login <token> [options]",
        "NoSuchToken: Error while reading",
    ],
)
def test_what_an_investigator_needs_stays(line):
    assert redact(line) == line


def test_json_stays_json_and_keeps_its_other_fields():
    document = {"password": 'a"b c', "token": 123456, "secret": None, "user": "bob"}
    hidden = document | {"password": REDACTED, "token": REDACTED}
    assert json.loads(redact(json.dumps(document))) == hidden


def test_a_label_named_like_a_secret_is_hidden_whole():
    assert redact_field("db_password", "two words") == REDACTED
    assert redact_field("status_code", "500") == "500"
    assert redact_field("url", "https://a:hunter2@b") == f"https://a:{REDACTED}@b"


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "://a:",
        "://a:@",
        "token",
        "token=[",
        "eyJ",
        "-----BEGIN ",
        "--a",
        " -a",
        "<a",
        "mysql ",
        "a:",
        "'",
        " ",
    ],
)
def test_a_long_repetitive_line_is_read_to_its_end(unit):
    """Quadratic work on a line this long would not end within the test's time limit."""
    line = unit * (100_000 // len(unit))
    assert SECRET not in redact(f"{line} password={SECRET}")
