"""Which two incidents look alike, and what a briefing says of the earlier one."""

import json

import pytest
from msgspec.structs import replace

from tests.briefing.stage import NOW, section
from tests.support.senders import alert, group, read, sentry_event, sentry_issue
from wakeline.briefing.compose import Briefer
from wakeline.briefing.fingerprint import of_event
from wakeline.briefing.reading.errors import thrown_of
from wakeline.briefing.vocabulary import tells_of_one_fault
from wakeline.model.events import Event
from wakeline.model.fingerprints import Fingerprint, differences, is_alike
from wakeline.model.records import Assessment, Feedback, Record

BUG = Fingerprint("payments", exception="KeyError", message="'EUR'", place="fee (fees.py:11)")
SLOW = Fingerprint("search", symptom="slow", operation="GET /find")
DEPLOYED = replace(SLOW, change_kind="deploy", change="deploy 4.1")
FLAGGED = replace(SLOW, change_kind="flag", change="flag previews turned on")


@pytest.mark.parametrize(
    ("then", "now", "alike"),
    [
        (BUG, replace(BUG, message="'GBP'", place="fee (fees.py:14)"), True),
        (BUG, replace(BUG, origin="refunds"), True),
        (BUG, replace(BUG, message="'user'", place="greet (mail.py:3)"), False),
        (BUG, replace(BUG, message="'user'", place=""), False),
        (BUG, replace(BUG, exception="TypeError"), False),
        (BUG, Fingerprint("refunds", exception="KeyError"), False),
        (SLOW, SLOW, False),
        (DEPLOYED, replace(DEPLOYED, change="deploy 5.0"), True),
        (DEPLOYED, replace(DEPLOYED, operation="GET /suggest"), False),
        (DEPLOYED, replace(DEPLOYED, origin="web"), False),
        (DEPLOYED, FLAGGED, False),
        (FLAGGED, FLAGGED, True),
        (replace(FLAGGED, change="v2 on"), replace(FLAGGED, change="v3 on", operation=""), False),
        (FLAGGED, replace(FLAGGED, change="flag fuzzy turned on"), False),
        (replace(SLOW, query="LIMIT 10"), replace(SLOW, query="LIMIT 500"), True),
        (replace(SLOW, label="for customer=a1"), replace(SLOW, label="for customer=a2"), False),
    ],
)
def test_likeness_goes_by_the_evidence_and_not_by_the_service(then, now, alike):
    assert is_alike(then, now) == is_alike(now, then) == alike


def test_a_line_that_any_fault_would_write_tells_no_incident_from_another():
    for line in (
        "POST /pay 500 Internal Server Error",
        '"GET /cart HTTP/1.1" 502 "Mozilla/5.0 (KHTML, like Gecko)"',
        "calls to db fail: connection refused",
    ):
        assert not tells_of_one_fault(line)
    assert tells_of_one_fault("request failed: pool exhausted")


def test_a_line_that_only_moved_is_no_difference():
    moved = replace(BUG, message="'GBP'", place="fee (fees.py:14)")
    assert differences(BUG, moved) == [("message", "'EUR'", "'GBP'")]


def line(text, labels=None, **payload):
    return Event("logs", 0, "log", "web", text, labels or {}, {}, json.dumps(payload))


def trace(*lines):
    return line(lines[0], stack="\n".join(lines))


def go(message, place):
    return trace(f"panic: runtime error: {message}", "main.pay()", f"\t/app/{place} +0x1d")


def node(head, name):
    return trace(head, f"    at {name} (/app/cart.js:12:9)")


def jvm(head, name):
    return trace(head, f"\tat com.shop.Orders.{name}(Orders.java:40)")


def alarm(name):
    return read("alertmanager", group(alert(alertname=name)))[0]


def sentry(title):
    body = sentry_event(title=title)
    body["data"]["triggered_rule"] = "Send a notification for high priority issues"
    return read("sentry", body)[0]


def pod(name, *log):
    return line(f"FIRING: {name}", {"alertname": name}, log="\n".join(["starting", *log]))


NIL = "invalid memory address or nil pointer dereference"
UNDEFINED = "TypeError: Cannot read properties of undefined (reading 'id')"
POOL = "java.sql.SQLTransientConnectionException: HikariPool-1 - Connection is not available"
SQL = "org.postgresql.util.PSQLException: ERROR:"
LOGFMT = 'time={} level=ERROR msg="charge failed" order={} user={} err="card vault sealed"'
PINO = '{{"level":50,"pid":1,"hostname":"{}","reqId":"{}","msg":"{}"}}'
SPRING = (
    "ERROR 1 --- [nio-8080-exec-{}] o.a.c.c.C.[.[.[/].[dispatcherServlet] : Servlet.service() for "
    "servlet [dispatcherServlet] in context with path [] could not finish, because {}"
)
REPEATS = [
    (go(NIL, "pay.go:41"), go(NIL, "pay.go:47")),
    (jvm(POOL, "list"), jvm(POOL, "save")),
    (node("Error: user alice has no cart", "load"), node("Error: user bob has no cart", "load")),
    (
        line(LOGFMT.format("2026-03-04T10:00:01Z", "ord_8fKx2LpQ", "ann@a.example")),
        line(LOGFMT.format("2026-04-01T07:10:00.25Z", "ord_Zq71mm", "bo")),
    ),
    (
        line(PINO.format("web-7d9f8b6c5-xkqzp", "req-a", "template cache corrupt")),
        line(PINO.format("web-5c66d-b2rtw", "req-zk", "template cache corrupt")),
    ),
    (line("Mar 4 10:00:01 journal is corrupt"), line("Apr 11 09:00:00 journal is corrupt")),
    (line(SPRING.format(3, "no tax is set")), line(SPRING.format(112, "no tax is set"))),
    (alarm("CertificateExpiringSoon"), alarm("CertificateExpiringSoon")),
    (sentry("Tax table is missing"), sentry("Tax table is missing")),
    tuple(read("sentry", sentry_issue("created", title="Error: tax table is empty")) * 2),
    (pod("OOMKilled", "KeyError: 'x'"), pod("OOMKilled", "loading the index")),
    (
        pod("CrashLooping", "FATAL: DB_URL is not set"),
        pod("CrashLooping", "FATAL: DB_URL is not set"),
    ),
]
OTHER_FAULTS = [
    (go(NIL, "pay.go:41"), go(NIL, "refund.go:41")),
    (go(NIL, "pay.go:41"), go(NIL, "pay.go:310")),
    (go(NIL, "pay.go:41"), go("index out of range [3] with length 3", "pay.go:44")),
    (node(UNDEFINED, "total"), node(UNDEFINED, "greet")),
    (jvm(f"{SQL} deadlock detected", "save"), jvm(f"{SQL} column tax does not exist", "save")),
    (
        node("AxiosError: Request failed with status code 401", "rates"),
        node("AxiosError: Request failed with status code 429", "rates"),
    ),
    (line(SPRING.format(3, "no tax is set")), line(SPRING.format(3, "the disk is full"))),
    (sentry("Tax table is missing"), sentry("The bank rejected our certificate")),
    (
        pod("CrashLooping", "FATAL: DB_URL is not set"),
        pod("CrashLooping", "FATAL: bad licence key"),
    ),
    *(
        (one, one)
        for one in (
            *map(alarm, ("TargetDown", "KubePodNotReady", "KubeDeploymentReplicasMismatch")),
            pod("CrashLooping", "listening for new orders"),
            line(PINO.format("web", "req-a", "request failed")),
            line('level=error msg="unhandled error while processing request" path=/pay'),
        )
    ),
]


@pytest.mark.parametrize("pair", REPEATS + OTHER_FAULTS, ids=lambda pair: pair[1].text[:40])
def test_real_events_look_alike_only_if_they_tell_of_the_same_fault(pair):
    then, now = (of_event(Fingerprint("web"), one, thrown_of(one)) for one in pair)
    assert is_alike(then, now) == is_alike(now, then) == (pair in REPEATS)


def test_a_small_briefing_has_the_fix_and_says_that_the_suspect_was_wrong(stage):
    stage.noise(100)
    for time in range(-60, 0, 5):
        stage.add("logs", time, "web", LOGFMT.format("now", "ord_1", "ann"))
    stage.alert()
    said = Feedback(0, "Ada", fix="Unsealed the vault", fix_by="Ada", first_was_right=False)

    def recall(known):
        return {0: [Record("inc_1", "p", NOW - 1, Assessment("", (), known[0]), feedback=said)]}

    [briefing] = Briefer(stage.store).compose([stage.request(budget=1500)], recall)
    assert len(briefing.text) <= 1500
    assert "Unsealed the vault" in section(briefing, "Seen before")
    assert "Its suspects were wrong, says Ada" in section(briefing, "Seen before")


def test_a_confirmed_cause_stays_with_the_evidence_that_it_explains():
    confirmed = Feedback(0, "Ada", suspect="payments", cause="no fee for euros")
    of_bug, of_other = (Assessment("likely", (), one, origin=one.origin) for one in (BUG, FLAGGED))
    kept = Record("inc_1", "p", 0, of_other)
    kept.absorb(Record("inc_2", "p", 0, of_bug, feedback=confirmed))
    assert (kept.fingerprint, kept.feedback) == (BUG, confirmed)
    assert not kept.is_improved_by(of_other)  # as when the incident's origin moves
    assert Record("inc_3", "p", 0, of_bug).is_improved_by(of_other)
