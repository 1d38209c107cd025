import json

from tests.support.senders import AT, SHA, read, vercel_deployment, vercel_log

FIELDS = {
    "project": "web-mail",
    "environment": "production",
    "source": "lambda",
    "path": "/inbox",
    "host": "web-mail-a1b2c3d4e-post.vercel.app",
    "deployment": "dpl_1",
    "branch": "main",
    "status_code": "502",
    "url": "/inbox?page=2",
    "method": "GET",
    "referer": "https://mail.test/",
    "path_type": "func",
    "region": "arn1",
    "cache": "MISS",
}


def test_a_deployment_names_its_project_commit_and_outcome():
    [event] = read("vercel", vercel_deployment("error"))
    assert (event.key, event.event_type, event.event_time) == ("web-mail", "deployment.error", AT)
    assert event.text == "deployment error (production): b1946ac New"
    assert event.labels.items() >= {"version": SHA, "status": "error", "env": "production"}.items()


def test_a_rollback_which_has_only_the_projects_id_lines_up_with_its_deployments():
    payload = {"project": {"id": "prj_1"}, "toDeploymentId": "dpl_0"}
    rollback = {"type": "deployment.rollback", "payload": payload}
    _, event = read("vercel", [vercel_deployment(), rollback])
    assert (event.key, event.text) == ("web-mail", "deployment rollback (production): dpl_0")


def test_a_drain_gives_an_event_for_each_line():
    crash = vercel_log(statusCode=-1, level=None, projectName=None, projectId="prj_2")
    lines = "\n".join(map(json.dumps, [vercel_log(message="\x1b[33mSlow\x1b[0m query"), crash]))
    slow, crashed = read("vercel", lines.encode())
    assert (slow.key, slow.event_type, slow.event_time) == ("web-mail", "lambda", AT)
    assert (slow.text, slow.labels["level"]) == ("Slow query", "warn")
    assert (crashed.key, crashed.text) == ("web-mail", "GET /inbox?page=2 -> 502")
    assert (crashed.labels["level"], crashed.numbers) == ("fatal", {"status_code": 502})


def test_a_line_that_names_no_project_is_keyed_by_its_id():
    assert read("vercel", vercel_log(projectName=None, host="mail.test"))[0].key == "prj_1"


async def test_labels_read_tares_fields_whether_declared_before_or_after(server):
    await server.source("hook", "vercel")
    await server.send(vercel_log())
    config = {"labels": [{"name": name, "field": name} for name in FIELDS]}
    spec = {"name": "hook", "connector": "vercel", "config": config}
    await server.call("PUT", "/api/sources/hook", spec)
    await server.send(vercel_log(id="l2"))
    before, after = await server.events()
    assert before["labels"] == after["labels"] and after["labels"].items() >= FIELDS.items()


def test_nothing_of_a_line_is_lost_or_respelled():
    line = b'{"id": "1", "statusCode": 200, "n": 0.10000000000000000001 }'
    [event] = read("vercel", line)
    assert event.payload == line.decode()[:-1] + ',"status_code":"200"}'
