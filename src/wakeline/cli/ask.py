"""`wakeline ask`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from wakeline.cli import output
from wakeline.cli.commands import JsonOption, with_client
from wakeline.model.errors import WakelineError

if TYPE_CHECKING:
    from wakeline.cli.client import Client

_STEP_LENGTH = 200


@with_client
def ask(
    client: "Client",
    question: Annotated[list[str], typer.Argument(help="Such as: why is checkout slow?")],
    entity: Annotated[
        str | None, typer.Option(help="Start from this entity's briefing, and keep the finding.")
    ] = None,
    project: Annotated[str | None, typer.Option(help="Read only this project's sources.")] = None,
    agent: Annotated[str | None, typer.Option(help="Ask this agent of the catalog.")] = None,
    json: JsonOption = False,
) -> None:
    """Have the built-in agent answer a question. Its steps go to standard error as they happen."""
    request = {"question": " ".join(question), "entity": entity, "project": project, "agent": agent}
    run = client.post("/api/ask", request)
    steps: list[dict[str, Any]] = []
    output.note(f"Asking, as {run['id']}")
    while not run["finished_at"]:
        run = client.get(f"/api/runs/{run['id']}", after=len(steps), wait=True)
        for step in run["steps"]:
            output.note(_line(step))
        steps += run["steps"]
    if json:
        output.as_json(run | {"steps": steps})
    if run["status"] != "ok":
        raise WakelineError(run["error"])
    if not json:
        output.say(run["finding"])
        tokens = run["input_tokens"] + run["output_tokens"]
        output.note(f"{run['model']}: {run['rounds']} rounds, {tokens:,} tokens")


def _line(step: dict[str, Any]) -> str:
    mark = {"tool_call": "> ", "tool_result": "  < ", "correction": "  ! "}.get(step["kind"], "")
    text = " ".join(f"{step['tool'] or ''} {step['text']}".split())
    return mark + (text if len(text) <= _STEP_LENGTH else f"{text[:_STEP_LENGTH]}…")
