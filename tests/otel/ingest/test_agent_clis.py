from driftscope.core.records import Call, Prompt
from tests.otel.ingest.reading import counts, sessions
from tests.otel.wire import T0, chat, log

CLAUDE = {"service.name": "claude-code", "service.version": "2.1.358"}


def claude_logs():
    def event(name, offset, **attributes):
        return log(name, {"session.id": "s", "prompt.id": "p", **attributes}, T0 + offset)

    usage = {"input_tokens": 10, "output_tokens": 50, "cache_read_tokens": 80, "cache_creation_tokens": 10}
    return [
        event("user_prompt", 0),
        event("api_request", 1, query_source="repl_main_thread", context_window_size=200_000, **usage),
        event("tool_result", 2, tool_name="Edit", success="false"),
        event("api_request", 3, query_source="generate_session_title", context_window_size=1000, **usage),
        event("user_prompt", 4, command_name="compact"),
        event("compaction", 5, trigger="manual", success="true", pre_tokens="100", post_tokens="20"),
    ]


def test_claude_codes_logs():
    session = sessions(claude_logs(), claude_logs(), resource=CLAUDE)["s"]
    assert [(call.kind, counts(call)) for call in session.calls] == [
        ("reply", (100, 50, None)),
        ("aux", (100, 50, None)),
    ]
    assert (session.turns, session.context_tokens, session.tool_uses[0].status) == (1, 20, "failed")
    assert (session.info.agent, session.info.context_window) == ("claude-code", 200_000)


def test_claude_codes_logs_spans_and_transcript_count_once():
    spans = [
        chat("msg_1", **{"session.id": "s"}),
        chat("msg_2", "child", start=T0 + 2, **{"session.id": "s"}),
    ]
    transcript = [
        Prompt(session="s", id="u", time=T0),
        Call(session="s", id="msg_1", time=T0, output_tokens=50),
    ]
    [session] = sessions(claude_logs(), spans, resource=CLAUDE, beside=transcript).values()
    assert ([call.id for call in session.calls], session.turns) == (["msg_1", "msg_2"], 1)


def codex_logs():
    def event(name, conversation, offset, **attributes):
        return log(
            f"codex.{name}", {"conversation.id": conversation, **attributes}, T0 + offset, "codex_otel"
        )

    usage = {"input_token_count": "1000", "output_token_count": "400", "reasoning_token_count": 350}
    return [
        event("user_prompt", "s", 0),
        event("sse_event", "s", 1, **{"event.kind": "response.completed"}),
        event("sse_event", "s", 1, **usage),
        event("agent_communication", None, 2, kind="spawn", sender_thread_id="s", receiver_thread_id="sub"),
        event("user_prompt", "sub", 2),
        event("sse_event", "sub", 3, **usage),
        event("sse_event", "s", 4, **usage),
    ]


def test_codexs_logs_with_a_sub_agent():
    [session] = sessions(codex_logs(), codex_logs()).values()
    assert [(call.thread, call.kind) for call in session.calls] == [
        ("", "reply"),
        ("sub", "reply"),
        ("", "step"),
    ]
    assert (session.turns, session.output_tokens, session.reasoning_tokens) == (1, 1200, 1050)


def test_a_transcript_replaces_what_the_logs_said():
    transcript = [Call(session="s", id=f"resp_{n}", time=T0 + n, output_tokens=400) for n in range(3)]
    assert sessions(codex_logs(), beside=transcript)["s"].output_tokens == 1200


def test_gemini_clis_output_gets_its_thoughts_added_once():
    usage = {"input_token_count": 2000, "output_token_count": 50, "thoughts_token_count": 390}
    logs = [
        log("gemini_cli.api_response", usage | {"role": "main", "prompt_id": "1"}),
        log("gen_ai.client.inference.operation.details", {"gen_ai.usage.output_tokens": 50}),
        log("gemini_cli.api_response", usage | {"role": "utility_compressor"}, T0 + 1),
    ]
    session = sessions(logs, resource={"service.name": "gemini-cli", "session.id": "s"})["s"]
    assert ([counts(call) for call in session.main_calls], len(session.calls)) == ([(2000, 440, 390)], 2)
