import re
import shlex
from typing import get_args

import pytest
import typer

from scripts.generate_docs import regenerated
from tests.docs.pages import PAGES, ROOT, examples, page, variables_for
from tests.support.model import use_model
from wakeline.cli.main import app
from wakeline.cli.up import with_bare_auth_filled
from wakeline.model.problems import Reason
from wakeline.model.smtp import SmtpAccount

each_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.DOTALL | re.MULTILINE)


@each_page
def test_generated_parts_are_current(path):
    assert regenerated(path.read_text()) == path.read_text(), "run `make docs`"


@each_page
def test_relative_links_lead_somewhere(path):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(path)):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link


@each_page
def test_example_commands_parse(path):
    for line in "".join(examples(path.read_text(), "sh")).splitlines():
        if line.startswith("wakeline "):
            arguments = shlex.split(re.split(r" [|<>&]", line)[0], comments=True)[1:]
            command, arguments = typer.main.get_command(app), with_bare_auth_filled(arguments)
            while hasattr(command, "commands"):
                if arguments and arguments[0] in command.commands:
                    command = command.commands[arguments.pop(0)]
                else:
                    is_id = arguments and not arguments[0].startswith("-")
                    command = command.commands["show" if is_id else "list"]
            command.make_context(line, arguments)  # raises for an unknown or missing option


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [path for path in PAGES[1:] if f"]({path.relative_to(ROOT)})" not in readme] == []


async def test_every_yaml_example_is_a_catalog_that_loads_without_warnings(server):
    catalogs = [(path, text) for path in PAGES for text in examples(path.read_text(), "yaml")]
    assert catalogs
    nowhere = server.mock()
    smtp = SmtpAccount(f"smtp://127.0.0.1:{nowhere.port}", "wakeline@example.com")
    await server.restart(slack_bot_token="xoxb-made-up-token", slack_api_url=nowhere.url, smtp=smtp)
    await use_model(server)
    for path, text in catalogs:
        request = {"yaml": text, "variables": variables_for(text), "dry_run": True}
        reply = (await server.http.post("/api/catalog/import", json=request)).json()
        assert reply.get("changes") and not reply["warnings"], (path, reply)


async def test_the_api_page_has_exactly_the_routes_that_are_served(server):
    paths = (await server.get("/openapi.json"))["paths"]
    served = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    listed = re.findall(r"`((?:GET|POST|PUT|PATCH|DELETE) /[^`]*)`", page("reference/api.md"))
    assert set(listed) == served | {"GET /openapi.json"}


def test_the_settings_page_has_exactly_the_variables_that_are_read():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    read = re.findall(r"""(?:\b(?:variable|names|size)\(\s*["']|WAKELINE_)([A-Z_]+)""", source)
    listed = re.findall(r"^\| `WAKELINE_(\w+)`", page("reference/settings.md"), re.MULTILINE)
    assert set(listed) == set(read)


def test_each_problem_of_a_source_is_explained():
    assert [r for r in get_args(Reason) if f"`{r}`" not in page("reference/catalog.md")] == []


async def test_the_dispatch_page_has_exactly_the_fields_that_are_sent(server):
    await server.webhook()
    await server.trigger()
    agent = await server.subscriber()
    await server.spike("checkout")
    [request] = await agent.received(1)
    cells = re.findall(r"^\| (`.*?) \|", page("reference/dispatch.md"), re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(cells))) == set(request.json)
