"""One user's words never go out in another user's request."""

from contextlib import nullcontext

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from driftscope import otel
from driftscope.core.records import ToolUse
from driftscope.core.session import Session
from driftscope.core.subject import View
from driftscope.mitigation import handoff
from driftscope.otel.shim import api
from tests.otel.shim.apps import Chat, Responses
from tests.rig.model import Reply

STOCK = "You are welcome! Is there anything else that I can help you with today?"
SECRET = "My card is 4111"


def user(text):
    return {"role": "user", "content": text}


def exchange(text):
    return [user(text), {"role": "assistant", "content": STOCK}]


def picture(data):
    return user([{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}])


@pytest.fixture
def send(backend, model):
    """Sends these messages, and returns the messages that the provider got."""
    model.behaviour = lambda _: STOCK
    client = Chat(model).client

    def send(*messages, **more):
        client.chat.completions.create(model="m", messages=list(messages), **more)
        return model.requests[-1].body["messages"]

    return send


@pytest.fixture(params=["handoff", "compact"])
def act(request, tmp_path):
    """Puts this text in the place of a session's history."""

    def act(session, text):
        subject = otel.subject(session)
        if request.param == "compact":
            reply = next(block for block in subject.blocks() if block.role == "assistant")
            subject.replace(View(rewrite={reply.index: text}))
        else:
            (tmp_path / "brief.md").write_text(text)
            subject.start_fresh(tmp_path / "brief.md")

    return act


def test_a_stranger_who_ends_alike_is_another_session_and_gets_nothing(backend, send, act):
    send(user(SECRET))
    send(*exchange(SECRET), user("Thanks!"))
    act(backend.session.id, f"Brief: {SECRET}")
    stranger = [*exchange("Where is my parcel?"), *exchange("Thanks!"), user("One more thing")]
    assert send(*stranger) == stranger
    assert sorted(len(session.calls) for session in backend.sessions if session.calls) == [1, 2]
    assert f"Brief: {SECRET}" in str(send(*exchange(SECRET), *exchange("Thanks!"), user("Go on")))


def test_a_window_that_could_be_anyones_goes_out_untouched_and_the_user_is_told(backend, send, act, caplog):
    send(user(SECRET))
    send(*exchange(SECRET), user("Thanks!"))
    act(backend.session.id, f"Brief: {SECRET}")
    window = [*exchange("Thanks!"), user("One more thing")]
    assert send(*window) == window
    assert backend.lapses == ["warning"]
    assert "has stopped" in caplog.text


@pytest.mark.parametrize("carried_out", [False, True])
@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        ([{"role": "system", "content": "Account 1"}], [{"role": "system", "content": "Account 2"}]),
        ([picture("AAAA")], [picture("BBBB")]),
    ],
)
def test_the_same_words_under_another_prompt_or_picture_are_another_users(
    backend, send, act, mine, theirs, carried_out
):
    send(*mine, user("Hello"))
    act(backend.session.id, SECRET)
    if carried_out:
        assert SECRET in str(send(*mine, *exchange("Hello"), user("Go on")))
    stranger = [*theirs, *exchange("Hello"), user("Go on")]
    assert send(*stranger) == stranger


def test_shortened_tool_results_keep_a_session_together(backend, send):
    call = {"id": "call_0123456789abcdef", "type": "function", "function": {"name": "ls", "arguments": "{}"}}

    def history(result):
        asked = {"role": "assistant", "content": None, "tool_calls": [call]}
        return [user("List"), asked, {"role": "tool", "tool_call_id": call["id"], "content": result}]

    send(*history("a b c"), user("Thanks!"))
    send(*history("[cut]"), *exchange("Thanks!"), user("Bye"))
    assert len(backend.session.calls) == 2


def test_the_same_words_from_another_end_user_get_nothing(backend, send, act):
    send(user("Hello"), user="ann")
    act(backend.session.id, SECRET)
    assert SECRET not in str(send(*exchange("Hello"), user("Go on"), user="bob"))


def test_a_stranger_who_shares_only_the_greeting_is_another_session(backend, send):
    send(user("Hello"))
    send(*exchange("Hello"), user(SECRET))
    send(*exchange("Hello"), user("Where is my parcel?"))
    assert [len(session.calls) for session in backend.sessions] == [2, 1]


def test_a_brief_names_no_files_of_a_session_that_a_stranger_may_have_joined(backend, send):
    def brief():
        edit = ToolUse(session=backend.session.id, id="edit", time=1, status="ok", edited=("divorce.txt",))
        return handoff.brief_for(otel.subject(edit.session), Session(edit.session, [edit]), None)

    send(user(SECRET))
    send(*exchange(SECRET), user("Thanks!"))
    assert "divorce.txt" in brief()
    send(*exchange("Thanks!"), user("One more thing"))
    assert "divorce.txt" not in brief()


def test_a_response_id_that_recurs_puts_no_history_into_a_request(backend, model):
    model.behaviour = lambda _: Reply(STOCK, id="resp_417")
    otel.add_middleware(lambda request: request.instruct("Think."))
    client = Responses(model).client
    client.responses.create(model="m", input="Where is my parcel?")
    client.responses.create(model="m", input=SECRET)
    client.responses.create(model="m", input="Well?", previous_response_id="resp_417")
    assert SECRET not in model.requests[-1].text
    assert model.requests[-1].body["previous_response_id"] == "resp_417"


USERS, WORKERS = 5, 3
turns = st.fixed_dictionaries(
    {
        "user": st.integers(0, USERS - 1),
        "worker": st.integers(0, WORKERS - 1),
        "stock": st.booleans(),
        "window": st.sampled_from([0, 0, 1, 2]),  # exchanges that are sent; 0 for all
        "then": st.sampled_from(["nothing", "act", "act", "restart"]),
    }
)


@settings(max_examples=20, phases=[Phase.generate])
@given(st.lists(turns, min_size=15, max_size=30), st.booleans())
def test_no_text_crosses_between_interleaved_users_workers_and_restarts(backend, send, act, turns, greeting):
    """Users 0 and 1 have named sessions. All say the same but for their number, and get the same reply."""
    shim = api._on.shim

    def started():
        shim.outbox.flush(lambda: None, 5, stop=True)
        shim.start()
        return shim.tracker

    workers = [started() for _ in range(WORKERS)]
    histories = [exchange("Hello") * greeting + exchange(f"I am user-{number}") for number in range(USERS)]
    for turn in turns:
        number, history = turn["user"], histories[turn["user"]]
        shim.tracker = workers[turn["worker"]]
        text = "Thanks!" if turn["stock"] else f"Still user-{number}"
        own = [*history[-2 * turn["window"] :], user(text)]
        with otel.session(f"ticket-{number}") if number < 2 else nullcontext():
            sent = send(*own)
        assert [other for other in range(USERS) if f"user-{other}" in str(sent)] in ([], [number])
        assert sent[-1] == user(text)
        if turn["then"] == "restart":
            workers[turn["worker"]] = started()
        elif turn["then"] == "act":
            session = backend.spans[-1].attributes["gen_ai.conversation.id"]
            act(
                session,
                " ".join(block.text for block in otel.subject(session).blocks() if block.role == "user"),
            )
        history += exchange(text)
