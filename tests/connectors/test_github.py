"""GitHub's webhooks, and polling against a loopback server that acts as its API."""

import json

import pytest
from pydantic import ValidationError

from tests.support.github import Repository
from tests.support.mock_http import Reply
from tests.support.senders import (
    ALERTING,
    AT,
    SHA,
    WHEN,
    alert,
    built,
    github,
    github_deployment,
    github_push,
    github_run,
    group,
    pull_request,
    read,
)


def hook(kind, body):
    return read("github", body, {"x-github-event": kind})


def test_each_commit_of_a_push_is_an_event_timed_by_the_push():
    body = github_push("a" * 40, SHA)
    _, event = hook("push", body)
    assert (event.key, event.event_type, event.event_time) == ("mailer", "commit", AT)
    assert event.text == "b1946ac dev: Send in batches"
    assert event.labels.items() >= {"repo": "post/mailer", "branch": "main", "sha": SHA}.items()
    payload = json.loads(event.payload)
    assert (payload["author"], payload["author_name"]) == ("dev", "A Developer")
    assert payload["github"] == body.pop("commits")[1] | {"push": body}


@pytest.mark.parametrize(
    ("kind", "body", "text", "status"),
    [
        ("push", github_push(forced=True), "dev force-pushed main to b1946ac", None),
        ("push", github_push(ref="refs/tags/v2"), "dev pushed tags/v2 to b1946ac", None),
        ("push", github_push(after="0" * 40), "dev deleted main", None),
        (
            "deployment_status",
            github_deployment("failure"),
            "deployment failure (prod): b1946ac · Probe timed out",
            "error",
        ),
        (
            "workflow_run",
            github_run("in_progress"),
            "workflow CI in_progress (main): b1946ac Send in batches",
            None,
        ),
        (
            "workflow_run",
            github_run("completed", "success"),
            "workflow CI success (main): b1946ac Send in batches",
            "ok",
        ),
        (
            "pull_request",
            github(action="closed", pull_request=pull_request(merged_at=WHEN)),
            "#7 merged: Batches (dev)",
            None,
        ),
        ("star", github(action="created"), "star created by dev", None),
    ],
)
def test_each_kind_says_what_happened(kind, body, text, status):
    [event] = hook(kind, body)
    assert (event.key, event.text, event.labels.get("status")) == ("mailer", text, status)


def test_each_step_and_attempt_of_a_run_is_its_own_event():
    runs = [github_run("in_progress"), github_run("completed"), github_run("completed", attempt=2)]
    assert len({event.identity for event in hook("workflow_run", runs)}) == 3


@pytest.mark.parametrize("body", [github_push(SHA), github_run("completed", "success")])
async def test_the_briefing_takes_it_for_a_change(server, body):
    await server.source("code", "github")
    await server.source("hook", "alertmanager")
    await server.trigger(condition=ALERTING, emit={"context_sources": ["code"]})
    agent = await server.subscriber()
    await server.send(body, "code")
    await server.send(group(alert()))
    [dispatch] = await agent.received(1)
    assert "1. mailer: change" in dispatch.json["payload"]


@pytest.fixture
def repository():
    return Repository()


@pytest.fixture
def polling(server, repository):
    async def start(*replies, **config):
        api = server.mock(*replies or [repository])
        await server.source("hook", "github", repo="post/mailer", api_url=api.url, **config)
        await server.polled("hook", 1)
        return api

    return start


async def numbers(server):
    return [int(text.rpartition(" ")[2]) for text in await server.texts()]


async def test_each_commit_is_stored_once_however_many_came(server, repository, polling):
    repository.commit(*range(1, 6))
    api = await polling(limit=2)
    assert await server.texts() == ["0000004 dev: Change 4", "0000005 dev: Change 5"]
    repository.commit(*range(6, 130))
    repository.commit(130, place=125)  # merged in, and older than a stored one
    first_poll = server.ago(0)
    await server.next_poll("hook")
    assert sorted(await numbers(server)) == list(range(4, 131))
    last = (await server.events())[-1]
    assert (last["key"], last["event_time"]) == ("mailer", first_poll)
    assert last["labels"]["branch"] == "main"

    await server.restart()
    await server.polled("hook", 3)
    assert len(await server.texts()) == 127
    assert all(request.headers["If-None-Match"] for request in api.requests[-3:])


async def test_a_merged_commit_that_is_older_than_all_stored_ones_is_stored_and_history_is_not(
    server, repository, polling
):
    def link(parents):
        shas = {int(one["sha"][:7]): one for one in repository.commits}
        for number, listed in parents.items():
            shas[number]["parents"] = [{"sha": shas[one]["sha"]} for one in listed]

    repository.commit(*range(1, 121))
    link({number: [number - 1] for number in range(2, 121)})
    await polling(limit=2)
    repository.commit(200, place=110)  # on the second page
    repository.commit(201)
    link({200: [5], 201: [120, 200]})
    await server.next_poll("hook")
    repository.commit(202)
    link({202: [201]})
    await server.next_poll("hook")
    assert await numbers(server) == [119, 120, 200, 201, 202]


async def test_a_branch_that_is_set_back_brings_no_history_as_news(server, repository, polling):
    repository.commit(1, 2, 3)
    await polling(limit=2)
    del repository.commits[0]
    await server.next_poll("hook")
    assert await numbers(server) == [2, 3]


async def test_a_commit_that_is_both_posted_and_polled_is_stored_once(server, repository, polling):
    repository.commit(1)
    await polling()
    repository.commit(2, 3)
    shas = [commit["sha"] for commit in repository.commits]
    assert await server.send(github_push(shas[2], shas[0])) == {"ingested": 1, "duplicates": 1}
    await server.next_poll("hook")
    assert [text[6] for text in await server.texts()] == ["1", "3", "2"]


async def test_a_token_is_sent_and_adds_the_changed_files(server, repository, polling):
    repository.commit(1)
    api = await polling(token="t0ken", branch="release", prs=False)
    [event] = await server.get("/api/sources/hook/events?include_payload=true")
    assert event["raw"]["files"][0]["patch"] == "+batch"
    assert api.requests[0].query["sha"] == event["labels"]["branch"] == "release"
    assert [request.headers["Authorization"] for request in api.requests] == ["Bearer t0ken"] * 2


async def test_a_pull_request_is_stored_when_opened_and_when_merged(server, repository, polling):
    repository.pulls = [pull_request()]
    await polling()
    later = {"updated_at": server.ago(0), "merged_at": server.ago(0), "closed_at": server.ago(0)}
    repository.pulls = [pull_request(**later)]
    await server.next_poll("hook")
    opened, merged = await server.events()
    assert (opened["labels"]["action"], merged["labels"]["action"]) == ("opened", "merged")
    assert merged["labels"].keys() >= {"number", "base", "title", "url"}


@pytest.mark.parametrize(
    ("reply", "config", "words"),
    [
        (Reply(404), {}, "a private repository needs a `token`"),
        (Reply(403, {}, {"x-ratelimit-remaining": "0"}), {}, "HTTP 403"),
        ("<html>Sign in</html>", {}, "not JSON"),
        ({}, {"branch": "main"}, "not a list of commits"),
        ({}, {"credential": "team-token"}, "put the token in `token`"),
    ],
)
async def test_a_failed_poll_says_why(server, polling, reply, config, words):
    await polling(reply, **config)
    assert words in (await server.health())["last_error"]


async def test_without_a_repo_nothing_is_polled(server):
    assert (await server.get("/api/connectors"))["github"]["modes"] == ["poll", "push"]
    await server.source("hook", "github")
    source = await server.get("/api/sources/hook")
    assert (source["modes"], source["health"]["status"]) == (["push"], "push")


@pytest.mark.parametrize(
    "repo",
    [
        " post/mail.js ",
        "https://me:secret@www.github.com/post/mail.js/tree/main",
        "git@github.com:post/mail.js.git",
        "github.com/post/mail.js/",
    ],
)
def test_a_repository_may_be_pasted(repo):
    assert built("github", repo=repo).config.repo == "post/mail.js"


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"repo": "mailer"}, "must be owner/name"),
        ({"repo": "post/.."}, "must be owner/name"),
        ({"repo": "https://git.corp.test/post/mailer"}, "api_url: is required"),
        ({"credential": "ghp_abc"}, "not kept secret"),
    ],
)
def test_a_config_that_would_misdirect_or_show_the_token_is_refused(config, words):
    with pytest.raises(ValidationError, match=words):
        built("github", **config)
