import msgspec
from hypothesis import given
from hypothesis import strategies as st

from driftscope.core.records import Call, Compaction, Depth, SessionInfo, ToolUse
from driftscope.core.session import fold
from driftscope.core.sources import apportion
from driftscope.core.store import Store
from tests.events import call, info, prompt, session_of, turns

counts = st.none() | st.integers(0, 5)
common = {"session": st.sampled_from("ab"), "time": st.integers(0, 3).map(float), "claim": st.integers(0, 1)}
sightings = st.one_of(
    st.builds(
        Call,
        id=st.sampled_from("xy"),
        input_tokens=counts,
        output_tokens=counts,
        reasoning_tokens=counts,
        basis=st.sampled_from(["reported", "estimated"]),
        depth=st.none() | st.builds(Depth, st.integers(0, 2)),
        stop=st.sampled_from([None, "end", "tool"]),
        **common,
    ),
    st.builds(ToolUse, id=st.just("t"), status=st.sampled_from(["pending", "ok", "failed"]), **common),
    st.builds(
        SessionInfo, id=st.just("i"), context_window=counts, cwd=st.sampled_from([None, "/a"]), **common
    ),
)


def state(sessions):
    return {id: msgspec.to_builtins(session.events()) for id, session in sessions.items()}


@given(st.lists(sightings, max_size=12), st.randoms())
def test_any_order_once_or_twice_gives_one_state(events, random):
    again = events + random.sample(events, len(events) // 2)
    random.shuffle(again)
    assert state(fold(again)) == state(fold(events))


@given(st.lists(sightings, max_size=8))
def test_the_store_folds_as_memory_does(tmp_path_factory, events):
    with Store.open(tmp_path_factory.mktemp("store") / "store.db") as store:
        for event in events:
            store.add([event])
        stored = {id: session for id in store.session_ids() if (session := store.session(id))}
    assert state(stored) == state(fold(events))


@given(st.lists(st.integers(0, 10**7), min_size=10, max_size=10), st.integers(0, 10**7))
def test_sources_add_up_to_the_reported_input(estimates, total):
    shares = apportion(estimates, total)
    assert sum(shares) == total
    assert min(shares) >= 0


def test_a_growing_count_is_one_call():
    session = session_of([call(1, output_tokens=n) for n in (9, 159, 9)])
    assert (len(session.calls), session.output_tokens) == (1, 159)


def test_a_copied_call_counts_only_in_its_parent():
    original = call(1, "parent")
    copy = msgspec.structs.replace(original, session="fork", claim=1, output_tokens=0)
    sessions = fold([copy, call(2, "fork"), original])
    assert [len(sessions[id].calls) for id in ("parent", "fork")] == [1, 1]
    assert sessions["parent"].output_tokens == 500


def test_a_transcript_is_believed_over_telemetry_which_fills_its_gaps():
    seen = call(1, origin="otlp", output_tokens=999, reasoning=70, trace_id="ab")
    (joined,) = session_of([seen, call(1, reasoning=None)]).calls
    assert (joined.output_tokens, joined.reasoning_tokens, joined.trace_id) == (500, 70, "ab")


def test_telemetry_cannot_name_a_path_or_move_a_session():
    remote = info(time=9, origin="otlp", path="/etc/passwd", cwd="/elsewhere")
    assert session_of([remote]).info.path is None
    assert session_of([remote, info()]).info.cwd == "/projects/s"


def test_unknown_reasoning_is_never_zero():
    assert session_of(turns([None, None])).reasoning_tokens is None
    mixed = session_of(turns([None, 40]))
    assert (mixed.reasoning_tokens, mixed.reasoning_basis) == (40, "mixed")
    assert session_of(turns([0])).reasoning_tokens == 0


def test_context_is_the_main_threads_and_follows_a_compaction():
    events = [prompt(1), call(1, input_tokens=9000), call(2, thread="sub", input_tokens=50)]
    assert session_of(events).context_tokens == 9000
    assert session_of([*events, Compaction(session="s", id="k", time=3, after=700)]).context_tokens == 700
    assert session_of([*events, Compaction(session="s", id="k", time=3)]).context_tokens is None


def test_provisional_events_give_way_to_firm_ones():
    logged = Call(session="s", id="~1", time=1, origin="otlp")
    assert len(session_of([logged]).calls) == 1
    assert [c.id for c in session_of([logged, call(1)]).calls] == ["s-c1"]
