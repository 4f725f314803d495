"""Every view is asked with the same effort and tools, also where the history itself changes them."""

import json
from itertools import combinations

import pytest

from driftscope.conversation import files
from driftscope.conversation.model import Conversation
from driftscope.core.subject import CLEAN, WHOLE, Question, View
from tests.probes.hosted import CLAUDE, GPT, ask, provider_of, said, subject_of, user


def function(name):
    return {"type": "function", "name": name, "parameters": {"type": "object"}}


def update(**settings):
    return {"type": "configuration_update"} | settings


def tool(name, **more):
    return {"name": name, "input_schema": {"type": "object"}} | more


def system(content, **more):
    return {"role": "system", "content": content} | more


def change(kind, name):
    return {"type": f"tool_{kind}", "tool": {"type": "tool_reference", "name": name}}


RESPONSES = {
    "model": GPT,
    "reasoning": {"effort": "high"},
    "tools": [function("old")],
    "input": [
        {"type": "additional_tools", "role": "developer", "tools": [function("bash")]},
        {"role": "developer", "content": "Follow the house rules."},
        user("One"),
        said("Done one."),
        update(reasoning={"effort": "medium"}, tools={"add": [{"definition": function("brief")}]}),
        user("Two"),
        said("Done two."),
        update(
            reasoning={"effort": "low"},
            tools={
                "add": [{"definition": function("late")}],
                "remove": [{"type": "function", "name": name} for name in ("old", "brief")],
            },
        ),
        user("Three"),
        said("Done three."),
    ],
}
ANTHROPIC = {
    "model": CLAUDE,
    "system": "Follow the house rules.",
    "output_config": {"effort": "high"},
    "tools": [tool("old"), tool("bash"), tool("late", defer_loading=True)],
    "messages": [
        user("One"),
        system("An expired reminder.", clear_at="next_user_message"),
        said("Done one."),
        {"role": "system", "output_config": {"effort": "medium"}},
        user("Two"),
        system(
            [{"type": "text", "text": "New tools."}, change("addition", "late"), change("removal", "old")],
            output_config={"effort": "low"},
        ),
        said("Done two."),
        user("Three"),
        system("A lasting reminder."),
    ],
}
EACH = pytest.mark.parametrize(("body", "provider"), [(RESPONSES, "openai"), (ANTHROPIC, "anthropic")])


@pytest.fixture
def model():
    with provider_of() as model:
        yield model
    assert model.rejected == []


@EACH
def test_every_view_has_the_effort_tools_and_instructions_of_the_last_turn(model, body, provider):
    with subject_of(model, body, provider) as subject:
        indices = range(len(subject.blocks()))
        views = [WHOLE, CLEAN, View(until=0, append=(("Hello.", "Hi."),))]
        views += [View(until=index) for index in indices]
        views += [View(drop=frozenset(pair)) for pair in combinations(indices, 2)]
        for view in views:
            subject.ask(Question(text="Probe?", view=view))
            sent = model.requests[-1]
            assert (sent.effort, sorted(sent.tools)) == ("low", ["bash", "late"]), view
            assert "house rules" in sent.system
        assert subject.profile().effort == "low"


def test_an_expired_reminder_stays_expired_and_a_lasting_one_is_still_read(model):
    _, sent = ask(model, ANTHROPIC, "anthropic")
    assert (
        sent.body["messages"][:7]
        == ANTHROPIC["messages"][:3] + sent.body["messages"][3:4] + ANTHROPIC["messages"][4:7]
    )
    assert "expired" not in sent.text
    assert "A lasting reminder." in sent.text


def test_nothing_follows_the_clean_question(model):
    _, sent = ask(model, ANTHROPIC, "anthropic", view=CLEAN)
    assert sent.body["messages"][-1] == user("Probe?")


@pytest.mark.parametrize("view", [WHOLE, CLEAN])
def test_changes_of_effort_and_tools_cross_to_another_api(model, view):
    _, sent = ask(model, RESPONSES, "anthropic", CLAUDE, view)
    assert (sent.effort, sent.tools) == ("low", ["bash", "late"])


def test_tools_known_only_from_their_calls_are_offered_to_both_arms(model):
    call = {"id": "c1", "type": "function", "function": {"name": "bash", "arguments": "{}"}}
    talk = [
        user("Go"),
        said(None) | {"tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "ok"},
    ]
    for view in (WHOLE, CLEAN):
        assert ask(model, talk, "anthropic", CLAUDE, view)[1].tools == ["bash"]


def test_a_history_that_has_to_be_rebuilt_keeps_its_changes(model):
    stray = {"type": "function_call_output", "call_id": "gone", "output": "ok"}
    _, sent = ask(model, RESPONSES | {"input": [*RESPONSES["input"], stray]}, "openai")
    assert (sent.effort, sorted(sent.tools)) == ("low", ["bash", "late"])


def test_other_tools_mean_another_baseline(model):
    with (
        subject_of(model, RESPONSES, "openai") as late,
        subject_of(model, RESPONSES | {"input": RESPONSES["input"][:4]}, "openai") as early,
    ):
        assert late.profile().fingerprint != early.profile().fingerprint


@EACH
def test_a_compacted_file_keeps_its_changes(model, tmp_path, body, provider):
    (tmp_path / "talk.json").write_text(json.dumps(body))
    assert files.load(tmp_path / "talk.json") == Conversation.of(body)
    with subject_of(model, body, provider) as subject:
        subject.export(View(until=0, append=(("Brief.", "Read."),))).save(tmp_path / "short.json")
    _, sent = ask(model, files.load(tmp_path / "short.json").body(), provider)
    assert (sent.effort, sorted(sent.tools)) == ("low", ["bash", "late"])
