"""What common words in field names and log lines mean. Nothing here is about one system."""

import re
from enum import IntEnum, StrEnum
from functools import lru_cache

from wakeline.model.events import FAILED_STATUS
from wakeline.services.fields import snake_case


class Tone(IntEnum):
    """What a line's words tell of. The values are indexes into TONES."""

    FAILURE = 0
    CHANGE = 1  # only keeps a line in the timeline; words never make it a deploy
    PLAIN = 2


_CHANGES = (
    r"(?:^|[^a-z])(?:(?:re)?deploy|release|roll(?:ed|ing)?[ _-]?(?:out|back)|migrat|upgrad"
    r"|feature[ _-]?flag|flags?(?:$|[^a-z])|toggle|config|changes?(?:$|[^a-z])|restart|failover)"
)
# These run in the store on lower-case text, so they keep to what RE2 and Python read alike.
TONES = (
    r"error|exception|\b(?:fail|fatal|panic|critical|severe|crash|refused|denied|unavailable"
    r"|timed?[ _-]?out|deadlock|exhausted|oom|out of memory|killed|unreachable|cannot|could not"
    r"|unable to|traceback|not found|does not exist|invalid|rejected|blocked|blocking"
    r"|unhealthy|degraded|outage)",
    _CHANGES,
)
# These two run there on text of any case. They err towards trouble, which only costs time.
ANY_TROUBLE = rf"(?i:{TONES[Tone.FAILURE]}|\b(?:warn|err\b|crit))|\b[WEF]\d{{4}} |{FAILED_STATUS}"
WENT_WELL = r"(?i)^(?: ?(?:trace|debug|info|notice|ok|success|[123](?:\d\d|xx)))*$"
# Whole names only: an alert's type is its name, such as `DeploymentStuck`.
_CHANGE_TYPE = re.compile(r"commit|push|workflow_run|deployment(?:_status|\.[\w.-]+)?")
_FAILED_OUTCOME = re.compile(rf"{TONES[Tone.FAILURE]}|\b(?:5\d\d|5xx|429|err|crit|down|false)\b")
_BAD_STATE = re.compile(
    r"offline|dead|lost|not_?ready|backoff|evicted|disconnected|^red$|stopped|firing|alerting"
)


class Meaning(StrEnum):
    FAILURES = "failures"
    AVAILABILITY = "availability"
    LATENCY = "latency"
    SATURATION = "saturation"
    TRAFFIC = "traffic"
    OTHER = "other"


def _any_word(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|_)(?:{words})(?:_|$)")


# The first that matches wins: `cpu_seconds` is no latency, and `request_errors` is no traffic.
_MEANINGS = {
    Meaning.FAILURES: _any_word(
        r"err|errors?|fail\w*|faults?|exceptions?|5xx|timeouts|dropped|drops|rejected|restarts"
        r"|retries|oom\w*|deadlocks|crash\w*"
    ),
    Meaning.AVAILABILITY: _any_word(r"availability|success_(?:rate|ratio)|up|healthy|apdex"),
    Meaning.SATURATION: _any_word(
        r"cpu|mem|memory|heap|rss|disk|load\d*|queued?|backlog|lag|pool|utili[sz]ation|saturation"
        r"|throttl\w*|connections|sockets?|threads|goroutines|gc|iowait|pending|in_?flight|locks"
    ),
    Meaning.LATENCY: _any_word(
        r"latency|duration|elapsed|took|delay|rtt|ttfb|wait|(?:response|request|query)_time"
        r"|p50|p75|p9\d+|ms$|millis|(?<!per_)seconds"
    ),
    Meaning.TRAFFIC: _any_word(
        r"requests|rps|qps|throughput|calls|hits|count|total|bytes|packets|reads|writes|ops|rate"
    ),
}
_UNITS = {1: _any_word(r"s|secs?|seconds"), 1_000: _any_word(r"ms|millis|milliseconds")}
_OF_THE_LINE = _any_word(
    r"logger|module|class|function|file|message|msg|text|exception|error|reason"
)
_PERCENT = _any_word(r"pct|percent|percentage")
_COUNTER = re.compile(r"_(?:total|sum|bucket|seconds_count)$")
_OUTCOME = re.compile(
    r"(?:^|_)(?:status|level|levelname|severity|outcome|result|transition|health|conclusion"
    r"|success)(?:_code|_text)?$"
)
_GOOD_IF_TRUE = re.compile(r"(?:^|_)(?:ok|up|success|healthy|ready|available|online|connected)$")
_STATE = re.compile(r"(?:^|_)(?:state|status|health|phase|condition|indicator|result|outcome)$")
_VERSION = re.compile(r"(?:^|_)(?:version|image|image_tag|revision|release|commit|sha)$")
_SETTING = re.compile(r"(?:^|_)(?:role|leader|primary|master|mode|enabled|flag|config_hash)$")
_IDENTIFIER = re.compile(
    r"(?:^|_)(?:id|uuid|pid|port|version|timestamp|ts|at|epoch|date|time_unix_nano|line|seq)$"
    r"|^time$|(?:start|end)_time"
)
_TIME = re.compile(r"(?:^|_)(?:time|timestamp|ts|at|date)$")
_PER_REQUEST = _any_word(r"(?:trace|span|parent|request|correlation|event)_?id")
_METRIC_NAME = re.compile(
    r"^(?:metric|measure|measurement|stat|series|counter|gauge|check|sensor|kpi|signal|monitor)"
    r"(?:_name)?$|^name$"
)
PLAIN_NUMBERS = ("value", "val", "v", "number", "reading", "result", "sum", "avg", "mean", "count")
_SEVERITY = _any_word(r"level|levelname|severity")
_HEADROOM = _any_word(r"free|avail|available|idle|remaining")
_SURROUNDINGS = _any_word(r"env|environment|region|zone|cluster|namespace|team|priority|type|kind")

_CUSTOMER = re.compile(
    r"(?:^|_)(?:customer|tenant|account|org|organi[sz]ation|user)(?:_id|_name)?$"
)
_SUCCESSES = _any_word(r"ok|good|success\w*|succeeded|passed")
_RATE = _any_word(r"rate|ratio|share|pct|percent|percentage")
# What a caller writes when the trouble is in what it called.
_UNREACHABLE = re.compile(
    r"(?i)refused|unreachable|no route to|no such host|unavailable|connect(?:ion)? ?(?:error|fail)"
    r"|(?:failed|unable|could not|cannot)(?: to)? (?:connect|reach|establish)"
)
_RELAYED = re.compile(
    rf"{_UNREACHABLE.pattern}|reset by peer|timed?[ _-]?out|deadline ?exceeded|bad gateway|upstream"
    r"|(?:remote|server) ?error|(?:http|status|code|returned)\W{1,3}5\d\d\b"
)
_OF_ANY_FAULT = re.compile(
    r"err(?:or)?s?|fail\w*|warn\w*|fatal|level|msg|request|response|internal|server|service|status"
    r"|code|https?|get|post|put|upstream|bad|gateway|unavailable|timeout|timed|out|returned|took"
    r"|calls?|connect\w*|refused|reset|peer|unreachable|deadline|exceeded|the|for|with|from"
    r"|after|answered|responded|completed|unhandled|uncaught|unexpected|exception|occurred|while"
    r"|during|processing|handling|handler|something|went|wrong"
)
_NAMES_ITS_CAUSE = _any_word(r"oom\w*|out_of_memory|deadlocks?|image_pull")
_NAMES_ANY_FAULT = _any_word(
    r"down|offline|dead|stopped|un(?:available|healthy|reachable)|ready|health|degraded|critical"
    r"|red|absent|missing|mismatch|stuck|start|waiting|probe|slo|slow\w*|\w*burn|anomal\w+|alert"
)
_REQUEST = re.compile(r"\b(?:GET|HEAD|POST|PUT|PATCH|DELETE)\b\W{1,3}(?:\w+=)?/")
_OWN_WORD = re.compile(r"(?<![\w/.-])[a-z]{3,}(?![\w/=-]|\":)")


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """`httpStatus` and `http.status` as `http_status`."""
    return snake_case(name)


@lru_cache(maxsize=4096)
def meaning_of(name: str) -> Meaning:
    if words(name).endswith(("_bucket", "_seconds_count")):  # a histogram's counts of requests
        return Meaning.TRAFFIC
    found = (meaning for meaning, regex in _MEANINGS.items() if regex.search(words(name)))
    return next(found, Meaning.OTHER)


@lru_cache(maxsize=4096)
def tells_of_change(name: str) -> bool:
    """Whether a source or event type of this name holds deploys, flags and the like."""
    return bool(_CHANGE_TYPE.fullmatch(name) or re.search(_CHANGES, words(name)))


@lru_cache(maxsize=4096)
def is_failed_outcome(value: str) -> bool:
    return bool(_FAILED_OUTCOME.search(value.lower()))


@lru_cache(maxsize=1024)
def tells_of_failure(text: str) -> bool:
    return bool(re.search(TONES[Tone.FAILURE], text.lower()))


def tells_of_one_fault(text: str) -> bool:
    """Whether a line says more than that a request failed, as any fault's lines do."""
    if _REQUEST.search(text) and not tells_of_failure(text):
        return False
    return sum(not _OF_ANY_FAULT.fullmatch(one) for one in _OWN_WORD.findall(text.lower())) >= 2


def names_its_cause(name: str) -> bool:
    """Whether an alert of this name says why something failed, as `OOMKilled` does."""
    return bool(_NAMES_ITS_CAUSE.search(words(name)))


def names_one_fault(name: str) -> bool:
    """Whether an alert or a state says more than that something is down, failing or slow."""
    if (meaning := meaning_of(name)) is Meaning.OTHER:
        return not _NAMES_ANY_FAULT.search(words(name))
    return meaning is Meaning.SATURATION


def sounds_like_a_change(text: str) -> bool:
    return bool(re.search(_CHANGES, text.lower()))


@lru_cache(maxsize=512)
def is_relayed(text: str) -> bool:
    """Whether an error says that a call to something else failed."""
    return bool(_RELAYED.search(text))


@lru_cache(maxsize=512)
def is_unreachable(text: str) -> bool:
    """Whether an error says that nothing answered."""
    return bool(_UNREACHABLE.search(text))


def is_customer(name: str) -> bool:
    return bool(_CUSTOMER.search(words(name)))


def counts_successes(name: str) -> bool:
    return bool(_SUCCESSES.search(words(name))) or meaning_of(name) is Meaning.AVAILABILITY


def is_rate(name: str) -> bool:
    return bool(_RATE.search(words(name))) or meaning_of(name) is Meaning.AVAILABILITY


def is_quantity(name: str) -> bool:
    return not (words(name).endswith(("status", "code")) or is_identifier(name))


def units_per_second(name: str) -> int | None:
    return next((units for units, regex in _UNITS.items() if regex.search(words(name))), None)


def _is_of_the_line(name: str) -> bool:
    """Whether a field of this name says which statement wrote a log line."""
    return bool(_OF_THE_LINE.search(words(name)))


def is_severity(name: str) -> bool:
    return bool(_SEVERITY.search(words(name)))


def is_headroom(name: str) -> bool:
    """Whether less of this resource is worse."""
    return bool(_HEADROOM.search(words(name)))


def is_percent(name: str) -> bool:
    return bool(_PERCENT.search(words(name)))


def is_counter(name: str) -> bool:
    return bool(_COUNTER.search(words(name)))


def is_outcome(name: str) -> bool:
    """Whether a label of this name says how an event went."""
    return bool(_OUTCOME.search(words(name)))


def is_state(name: str) -> bool:
    """Whether a field of this name says how an entity is doing."""
    return bool(_STATE.search(words(name)) or _GOOD_IF_TRUE.search(words(name)))


def is_bad_state(name: str, value: str) -> bool:
    if value.lower() == "false":
        return bool(_GOOD_IF_TRUE.search(words(name)))
    return is_state(name) and (is_failed_outcome(value) or bool(_BAD_STATE.search(value.lower())))


def is_version(name: str) -> bool:
    return bool(_VERSION.search(words(name)))


def is_setting(name: str) -> bool:
    """Whether a field of this name says what an entity runs, or how."""
    return is_version(name) or bool(_SETTING.search(words(name)))


def is_incidental(name: str) -> bool:
    """Whether a field of this name tells one event or statement from another, and no more."""
    return is_per_request(name) or _is_of_the_line(name) or is_metric_name(name) or _is_time(name)


def is_identifier(name: str) -> bool:
    """Whether a number of this name is not a quantity."""
    return bool(_IDENTIFIER.search(words(name)))


def is_per_request(name: str) -> bool:
    return bool(_PER_REQUEST.search(words(name)))


def is_metric_name(name: str) -> bool:
    """Whether a label of this name says what the event's number measures."""
    return bool(_METRIC_NAME.search(words(name)))


def is_plain_number(name: str) -> bool:
    """Whether the name says nothing of what the number measures."""
    return name.lower() in PLAIN_NUMBERS


def is_surroundings(name: str) -> bool:
    """Whether unrelated events commonly share the value of a label of this name."""
    return bool(_SURROUNDINGS.search(words(name)))


def _is_time(name: str) -> bool:
    return bool(_TIME.search(words(name)))
