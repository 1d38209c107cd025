"""A mention asks the built-in agent."""

from tests.slack_app.conftest import answered
from tests.support.mock_http import HANG
from tests.support.model import add_agent, conclude, use_model
from tests.support.slack import ADA
from wakeline.model.settings import AgentSettings


async def test_a_mention_is_answered_once_and_within_the_budget_or_told_why_not(
    server, slack, incident
):
    await slack.send(slack.mention_of("why?"))
    await slack.send(slack.mention_of("why?", bot_id="B0OTHER"))
    await slack.send(slack.mention_of(" "))
    await slack.send(slack.mention_of("why?", thread_ts=""))
    await answered(server)
    no_agent, empty, elsewhere = slack.told(ADA)
    assert "no agent is set up" in no_agent and "write your question" in empty
    assert "not the thread of an incident" in elsewhere
    slack.calls["chat.postEphemeral"].clear()

    model = await use_model(server, HANG)
    await add_agent(server, trigger=None, per="incident", daily_cap=1)
    mention = slack.mention_of("is <http://db.example|db.example> at fault &amp; since when?")
    await slack.send(mention)
    await model.received(1)
    model.script(conclude("e1", cause="<!here> it was token=hunter2hunter2"))
    await server.restart()
    await slack.send(mention)
    await answered(server)

    [run] = await server.get("/api/runs")
    assert (run["agent"], run["question"]) == ("sre", "is db.example at fault & since when?")
    assert run["project"] == (await server.get(incident))["project"] and not run["event_id"]
    assert incident.rpartition("/")[2] in model.told() and "disk on fire" in model.told()
    [answer] = slack.replies
    assert answer.startswith("sre: &lt;!here&gt; it was") and "hunter2" not in answer
    assert slack.told(ADA) == ["sre has your question, and will answer in this thread."]

    await slack.send(slack.mention_of("and now?"))
    await answered(server)
    assert "the rest is kept for wakes" in slack.told(ADA)[1]
    await server.call("PATCH", "/api/agents/builtin/sre", {"daily_cap": 9})
    await server.restart(agents=AgentSettings(daily_tokens=1))
    await slack.send(slack.mention_of("and now?"))
    await answered(server)
    assert "WAKELINE_AGENT_DAILY_TOKENS" in slack.replies[1]
    assert len(model.requests) == 2
