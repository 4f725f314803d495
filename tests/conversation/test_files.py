import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftscope.conversation import files
from driftscope.conversation.history import settled
from driftscope.core.errors import InputError
from driftscope.core.session import fold
from driftscope.core.sources import SLOT, Source
from tests.conversation.samples import SAVED_FORMS, history
from tests.rig.mangling import altered, mangled

MESSAGES = [{"role": "user", "content": "Grüß dich"}, {"role": "assistant", "content": "Hello"}]
LINES = "\n".join(json.dumps(message, ensure_ascii=False) for message in MESSAGES)


@pytest.mark.parametrize(
    "raw",
    [
        LINES.encode(),
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        f"My chat\n```json\n// saved today\n{LINES}\n```\n".encode(),
        json.dumps(MESSAGES).replace("}]", "},]").encode(),
        LINES.encode("cp1252"),
        LINES.replace('"role"', '"Role"').replace("user", "Human").encode(),
        json.dumps(MESSAGES, indent=2).encode(),
        json.dumps({"Messages": MESSAGES}).encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, raw):
    path = tmp_path / "talk"
    path.write_bytes(raw)
    assert files.recognise(path)
    assert files.load(path).messages == MESSAGES


@pytest.mark.parametrize(
    "text", [LINES, json.dumps(MESSAGES), json.dumps({"model": "m", "messages": MESSAGES})]
)
def test_a_file_is_saved_in_the_layout_it_had(tmp_path, text):
    (tmp_path / "in").write_text(text)
    loaded = files.load(tmp_path / "in")
    files.save(loaded, tmp_path / "out")
    assert files.load(tmp_path / "out") == loaded
    assert (tmp_path / "out").read_text()[0] == text[0]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (f'{LINES}\n{{"role": "user", "content": "cut', 3, "not valid JSON"),
        (f'{LINES}\n{{"content": "x"}}', 3, "message 2: has no role"),
        ('{"messages": [\n{"role": "user", "content": "x"},\n{"role": "boss"}]}', 3, "unknown role 'boss'"),
        ('[\n{"role": "user", "content": 7}]', 2, "`content` is not text"),
        ('[\n"role"]', 2, "not an object"),
        ('{"messages": []}', 1, "no list of messages"),
        (f"{json.dumps(MESSAGES)}\n{json.dumps(MESSAGES)}", 2, "a second conversation"),
        ("\n" + "[" * 5000, 2, "nested more than 200"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, line, cause):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError) as caught:
        files.load(tmp_path / "bad.json")
    assert (caught.value.line, cause in caught.value.cause) == (line, True)


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_a_conversation_folds_into_a_session(tmp_path, name):
    files.save(history(name), tmp_path / "talk.json")
    [session] = fold(files.events(tmp_path / "talk.json")).values()
    assert session.turns == 2
    assert [call.kind for call in session.calls] == ["reply", "step", "step", "reply"]
    assert [session.turn_at(call.time) for call in session.calls] == [1, 1, 1, 2]
    assert [(use.kind, use.status) for use in session.tool_uses] == [
        ("read", "ok"),
        ("run", "ok"),
        ("edit", "ok"),
    ]
    assert session.tool_uses[2].edited == ("src/p.py",)
    assert session.input_tokens is None
    assert [call.sources[SLOT[Source.TOOL]] > 0 for call in session.calls] == [False, True, True, True]
    assert session.calls[0].depth.self_checks == 1


BODIES = [history(name).body() for name in SAVED_FORMS]
PIECES = [*'{}[],:"\\\n#', "```", "null", "1e999", "\\ud800", '"role":', '"messages":']


@settings(max_examples=300)
@given(
    st.sampled_from(BODIES).flatmap(altered).map(json.dumps)
    | mangled([LINES, json.dumps(MESSAGES), *map(json.dumps, BODIES)], PIECES)
)
def test_any_file_gives_a_session_or_an_error_that_names_it(tmp_path, text):
    path = tmp_path / "talk.json"
    path.write_text(text)
    try:
        conversation = files.load(path)
    except InputError as error:
        assert str(path) in str(error)
        return
    fold(files.events(path))
    path.write_bytes(files.dumps(conversation))
    assert [block.text for block in files.load(path).blocks] == [block.text for block in conversation.blocks]


@pytest.mark.parametrize(
    ("command", "output", "ok"),
    [
        ("pytest", "=== 1 failed, 3 passed in 0.1s ===", False),
        ("pytest", "=== 4 passed in 0.1s ===", True),
        ("make", "built", None),
        ("make", '{"exit_code": 0, "output": "built"}', True),
        ("make", "Exit code: 2", False),
    ],
)
def test_a_command_is_not_taken_to_have_passed_without_a_sign(command, output, ok):
    use = settled("s", "id", 0, "bash", json.dumps({"command": command}), output, failed=False)
    assert [ran.ok for ran in use.commands] == [ok]
