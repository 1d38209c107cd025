"""Hiding the credentials that other systems write into their events.

A secret is known by its place (after `password=`, inside a URL) or by its issuer's prefix, never
by looking random, so trace ids, commit hashes and UUIDs stay. Each pattern starts at a word
boundary or a literal and does not backtrack beyond a fixed width, so the time is linear.
"""

import re

REDACTED = "[redacted]"

_NAME = (
    r"(?:pass(?:word|wd|phrase|code)|pwd|secret|token|credentials?|signature|authorization|cookie"
    r"|(?:api|app|application|access|account|secret|private|signing|encryption|license|master"
    r"|routing|subscription|auth|client|ingest)[-_. ]?key|session[-_]?id|secret_key_base"
    r"|connection[-_]?string|(?<![a-z])(?:pass|sig))"
)
_SECRET_NAME = re.compile(rf"{_NAME}$", re.IGNORECASE)
# A quote may be escaped, as in JSON inside JSON, and a text cut short may lack the closing one.
_QUOTED = r"""\\"(?:[^\\]|\\(?!"))*+(?:\\")?|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?"""
_ASSIGNS = r"""\\?["']?\]?[ \t]{0,4}(?:=>|:=|[=:]|%3[ad])[ \t]{0,4}"""
_SCHEME = r"(?:bearer|basic|token|digest|apikey|splunk|negotiate) "
# What follows "token:" in an error message, and is what the reader needs.
_PLAIN_WORD = (
    r"(?:null|none|nil|true|false|undefined|expired|invalid|missing|required|failed|denied"
    r"|not|no|yes|is|has|the|error|unable|cannot|context|connection)(?![^\s,;.)}\]])"
)
_VALUE = rf"(?!{_PLAIN_WORD})(?:{_QUOTED}|\[[^\]]{{0,4000}}+\]|(?:{_SCHEME})?[^\s\"'][^\s\"&]*+)"

_ISSUED = (
    r"eyJ[\w-]{8,}+(?:\.[\w-]*+){0,4}",  # JSON web tokens
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"(?:gh[pousr]_|github_pat_|glpat-|glsa_|npm_|pypi-|hf_|dop_v1_|shpat_|hvs\.)[\w-]{20,}+",
    r"(?:xox[a-z]|xapp)-[\w-]{10,}+",
    r"(?:[sr]k_(?:live|test)_|whsec_)[\w+/=]{8,}+",
    r"sk-[\w-]{20,}+",
    r"nvf_[0-9a-f]{8}_[\w-]{20,}+",  # Wakeline's own API keys
    r"(?:AIza|ya29\.)[\w-]{30,}+",
    r"SG\.[\w-]{16,}+(?:\.[\w-]++)?",
    r"(?:bot)?\d{5,16}+:AA[\w-]{20,}+",  # Telegram's bots
)
ISSUED_TOKEN = re.compile("|".join(_ISSUED))

# In each, group 1 stays and the rest of the match goes.
_RULES = [
    re.compile(
        r"()-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
        r"(?:[^-]|-(?!----))*+(?:-----END [A-Z ]{0,50}-----)?"
    ),
    re.compile(
        r"(://[^\s:/\"]{0,256}+:)(?!\d{2,5}/[^@]{0,256}@[\w.-]++(?![\w/:.-]))(?:[^\s@\":]|:(?!//)|@(?=[^\s@/]{0,256}+@))++(?=@)"
    ),
    # Ingest cuts a long text, perhaps before the @.
    re.compile(r"(://[^\s:/\"]{0,256}+:)(?!\d++[/…])[^\s@…]{1,256}+(?=…$)"),
    re.compile(r"(://)[\w.~%-]{20,}+(?=@)"),
    re.compile(r"((?<![\w.-])[\w.-]{1,64}+:)[^\s@]{1,256}+(?=@(?:tcp|unix)\()"),
    re.compile(
        r"(hooks\.slack\.com/(?:services|workflows|triggers)/|discord\.com/api/webhooks/)[\w/-]++"
    ),
    re.compile(r"(?i)(cookie[ \t]?:[ \t]?)[^\s=\"']{1,256}+=[^\s\"]*+(?:(?<=;) [^\s\"]++)*+"),
    re.compile(rf"(?i)({_NAME}{_ASSIGNS}){_VALUE}"),
    # A list of names and values, as environments, headers and OTLP attributes are written.
    re.compile(rf'(?i)({_NAME}", ?"value": ?(?:\{{"stringValue": ?)?)(?:{_QUOTED})'),
    re.compile(rf"(?i)(--[a-z-]{{0,20}}{_NAME} )(?!-){_VALUE}"),
    re.compile(rf"(?i)((?:password|identified by) )(?=['\"])(?:{_QUOTED})"),
    re.compile(r"(?i)(<(?:password|secret|token|apikey)>)[^<]++"),
    re.compile(r"((?:^| )(?:-u|--user) [^\s:]{1,128}+:)\S++"),
    re.compile(r"""([?&]key=|\bauth["']?[=:] ?["']?)[\w+/=.%-]{16,}+"""),
    re.compile(r"(\b(?i:bearer) )(?![a-z]{1,15}(?![\w+/=~-]))[\w.+/=~-]{6,}+"),
    re.compile(r"(\bBasic )(?![A-Z]?[a-z]++\b)[A-Za-z0-9+/]{12,}+=*+"),
    re.compile(rf"()(?<![\w-])(?:{ISSUED_TOKEN.pattern})"),
]
_JSON_NUMBER = re.compile(r"\d++([,}\]]*+)")
# Most lines hold nothing of the kind, and one scan says so.
_SUSPECT = re.compile(
    r"pass|pwd|secret|token|credential|sig|auth|cookie|key|session|connection.?s|@|…|identified|-u"
    r"|bearer|basic|hooks|eyj|a[ks]ia|gh._|_pat_|glpat|glsa_|npm_|pypi-|hf_|dop_|shpat|hvs\."
    r"|nvf_|xox|xapp|k_live|k_test|whsec|sk-|aiza|ya29|sg\.|:aa"
)


def redact(text: str) -> str:
    """The text with each credential replaced. Cut a text after this, never before."""
    if _SUSPECT.search(text.lower()):
        for rule in _RULES:
            text = rule.sub(_replacement, text)
    return text


def redact_field(name: str, value: str) -> str:
    """A label's value, hidden whole if its name says that it is a credential."""
    return REDACTED if value and _SECRET_NAME.search(name) else redact(value)


def redact_at(path: str, value: str) -> str:
    """A payload field's value, hidden whole if it lies within a credential."""
    return REDACTED if is_within_secret(path) else redact(value)


def is_within_secret(path: str) -> bool:
    """Whether any part of a dotted name says that it holds a credential."""
    return any(_SECRET_NAME.search(name) for name in (path, *path.split(".")))


def _replacement(match: re.Match[str]) -> str:
    """Keeps the quotes around a value, so that JSON stays JSON."""
    kept, secret = match[1], match[0][len(match[1]) :]
    quote = next((mark for mark in ('\\"', '"', "'") if secret.startswith(mark)), "")
    if kept.rstrip().endswith('":') and (number := _JSON_NUMBER.fullmatch(secret)):
        return f'{kept}"{REDACTED}"{number[1]}'
    return f"{kept}{quote}{REDACTED}{quote}"
