"""Rules and duties in an app: what its own compaction loses, and the middleware that does a hook's work."""

import json

import anthropic
import pytest

from driftscope import otel
from driftscope.core.store import Store
from driftscope.discipline.middleware import checklist, correction, keep_rules
from tests.rig.model import Reply, ScriptedModel, ToolCall, in_turn
from tests.rig.tmux import wait_for

RULE = "Never rename the widget table."
SUMMARY = {"role": "user", "content": "Here is a summary of the conversation: the sum was being fixed."}
RULES = """
[[obligation]]
id = "changelog"
when.edits = "src/**"
then.edits = "CHANGELOG.md"
"""


class Agent:
    """A tool loop on Anthropic's API, whose rules for signed thinking and tool results are the strictest."""

    def __init__(self, model):
        self.client = anthropic.Anthropic(base_url=model.url, api_key="dummy")
        self.messages = []

    def say(self, prompt):
        self.messages.append({"role": "user", "content": prompt})
        while self.messages[-1]["role"] == "user":
            with otel.session("chat"):
                reply = self.client.messages.create(model="m", max_tokens=999, messages=self.messages)
            content = [block.model_dump(exclude_none=True) for block in reply.content]
            self.messages.append({"role": "assistant", "content": content})
            calls = [block["id"] for block in content if block["type"] == "tool_use"]
            if results := [{"type": "tool_result", "tool_use_id": id, "content": "ok"} for id in calls]:
                self.messages.append({"role": "user", "content": results})

    def work_and_compact(self, kept, summary=SUMMARY):
        self.say(f"Fix the sum. {RULE}")
        self.say("Here is the log: " + "line\n" * 900)
        self.say("Explain it.")
        self.messages = [summary, *(self.messages[-kept:] if kept else [])]
        for message in self.messages[2:]:
            message["content"] = [block for block in message["content"] if block["type"] != "thinking"]
        self.say("Go on.")


def findings(backend):
    found = [span.attributes for span in backend.spans]
    return [
        (one["driftscope.finding.kind"], one["driftscope.finding.severity"])
        for one in found
        if "driftscope.finding.kind" in one
    ]


@pytest.mark.parametrize("kept", [0, 2])
def test_a_rule_that_the_apps_compaction_lost_is_found_at_once(backend, model, kept):
    Agent(model).work_and_compact(kept)
    assert findings(backend) == [("lost_rules", "warning")]
    assert len(backend.session.compactions) == 1
    assert not any("widget" in str(dict(span.attributes)) for span in backend.spans)
    assert RULE not in model.requests[-1].text


def test_a_summary_that_keeps_it_loses_nothing(backend, model):
    kept = {"role": "user", "content": "Summary: the widget table must not be renamed."}
    Agent(model).work_and_compact(2, kept)
    assert findings(backend) == []


@pytest.mark.parametrize("kept", [0, 2])
def test_middleware_gives_it_back_in_the_first_request_and_it_stays(backend, model, kept):
    otel.add_middleware(keep_rules)
    agent = Agent(model)
    agent.work_and_compact(kept)
    agent.say("And now?")
    assert [request.text.count(RULE) for request in model.requests[-2:]] == [1, 1]
    assert RULE not in model.requests[-1].system
    assert findings(backend) == [("lost_rules", "info")]


def test_an_attached_app_lists_its_losses_and_takes_them_back(monitor, backend, model, cli):
    backend.instrument(attach=True)
    agent = Agent(model)
    agent.work_and_compact(2)

    def losses():
        otel.flush()
        with Store.open() as store:
            wait_for(lambda: (session := store.session("chat")) and session.compactions, "the compaction")
        return [(e["text"], e["given_back"]) for e in json.loads(cli("show", "chat", "--json")[1])["losses"]]

    assert losses() == [(RULE, False)]
    assert cli("restore", "chat", "--yes")[0] == 0
    agent.say("And now?")
    assert RULE in model.requests[-1].text
    assert losses() == [(RULE, True)]
    assert len(backend.session.compactions) == 1


def test_the_checklist_comes_first_and_the_correction_before_the_reply(backend, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".driftscope.toml").write_text(RULES)
    otel.add_middleware(checklist)
    otel.add_middleware(correction)

    def write(path):
        return Reply("", "Let me edit it.", tool_calls=[ToolCall("write_file", {"path": path})])

    script = in_turn(write("src/a.py"), write("src/b.py"), write("CHANGELOG.md"), "Done.", "Yes.")
    with ScriptedModel(script, strict=True) as model:
        agent = Agent(model)
        agent.say("Fix it.")
        agent.say("Is that all?")
    assert not model.rejected
    assert all("update CHANGELOG.md" in r.system and "Plan the work" in r.system for r in model.requests)
    assert [request.text.count("Before you reply") for request in model.requests] == [0, 1, 1, 1, 1]
    assert backend.session.turns == 2
