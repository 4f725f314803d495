"""What the proxy passes on, what it refuses, and that its own faults stay its own."""

import gzip
import json
import socket
import threading
import zlib
from contextlib import contextmanager

import brotli
import httpx
import pytest
import pyzstd
from hypothesis import given
from hypothesis import strategies as st

from driftscope.core.errors import InputError
from driftscope.core.settings import Limits
from driftscope.otel.proxy.refusal import Refusal
from driftscope.otel.proxy.upstreams import Upstreams
from tests.otel.shim.apps import APPS, create
from tests.rig.model import Reply
from tests.rig.tmux import wait_for

ODD_BODY = b'{ "model":"m",\n"max_tokens":9e3, "x":1.50, "messages":[{"role":"user","content":"caf\\u00e9"}]}'
ANSWER = json.dumps({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}).encode()
PACKERS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress, "zstd": pyzstd.compress}
STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
PING = b"8\r\n: ping\n\n\r\n"


@contextmanager
def raw_upstream(answer):
    """Yields its URL and the requests that it got. `answer` is the bytes to send, or is given the socket."""
    received = []

    def serve():
        try:
            connection, _ = listener.accept()
        except OSError:
            return  # Closed with no request, as the proxy refused it.
        with connection, connection.makefile("rb") as stream:
            head = list(iter(stream.readline, b"\r\n"))
            headers = [tuple(line.decode().rstrip().split(": ", 1)) for line in head[1:]]
            length = {name.lower(): value for name, value in headers}.get("content-length", 0)
            received.append((head[0].decode().strip(), headers, stream.read(int(length))))
            answer(connection) if callable(answer) else connection.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", received


def response(body, *headers, status="200 OK"):
    return (
        "\r\n".join([f"HTTP/1.1 {status}", f"content-length: {len(body)}", *headers, "", ""]).encode() + body
    )


def ask_raw(proxy, request):
    """The status of the answer to these bytes."""
    with socket.create_connection(("127.0.0.1", proxy.port), timeout=60) as connection:
        connection.sendall(request)
        return int(connection.recv(4096).split()[1])


@pytest.mark.parametrize("name", [name for name in APPS if name != "converse"])
def test_each_sdk_is_counted_exactly_and_its_bytes_arrive_unchanged(start, model, name):
    proxy = start(model.url, attach=True)
    direct, relayed = APPS[name](model), APPS[name](proxy)
    for app in (direct, relayed):
        app.history = [app.user("Hi")]
    create(direct, direct.client)
    assert relayed.text(create(relayed, relayed.client)) == "Answer 2."
    assert "".join(map(relayed.piece, relayed.stream())) == "Answer 3."
    assert model.requests[0].raw == model.requests[1].raw
    assert model.requests[0].headers.items() - model.requests[1].headers.items() == {
        ("connection", "keep-alive")
    }
    assert model.requests[1].headers.items() <= model.requests[0].headers.items()
    wait_for(lambda: len(proxy.calls) == 2)
    for call, true in zip(proxy.calls, model.ledger[1:], strict=True):
        for count in ("input_tokens", "output_tokens", "reasoning_tokens"):
            assert getattr(call, count) == getattr(true, count)


def test_an_unknown_path_an_error_and_their_headers_are_relayed_as_they_come(start):
    refusal = response(
        b"slow down",
        "retry-after: 7",
        "set-cookie: a=1",
        "set-cookie: b=2",
        "location: /x",
        status="307 Elsewhere",
    )
    with raw_upstream(refusal) as (url, received):
        proxy = start(f"{url}/base")
        headers = [("x-odd", "1"), ("x-odd", "2"), ("x-driftscope-session", "s")]
        reply = httpx.put(f"{proxy.url}/v9/a%2Fb?q=%7E&q=a+b", content=b"\xff", headers=headers)
    [(line, sent, body)] = received
    assert (line, body) == ("PUT /base/v9/a%2Fb?q=%7E&q=a+b HTTP/1.1", b"\xff")
    assert [pair for pair in sent if pair[0].startswith("x-")] == headers[:2]
    assert (reply.status_code, reply.text, reply.headers["retry-after"]) == (307, "slow down", "7")
    assert reply.headers.get_list("set-cookie") == ["a=1", "b=2"] and proxy.calls == []


@pytest.mark.parametrize("encoding", PACKERS)
def test_compressed_bodies_stay_as_they_are_and_are_still_read(start, encoding):
    pack = PACKERS[encoding]
    asked, answered = pack(ODD_BODY), pack(ANSWER)
    with raw_upstream(response(answered, f"content-encoding: {encoding}")) as (url, received):
        proxy = start(url)
        headers = {"content-encoding": encoding}
        with httpx.stream("POST", f"{proxy.url}/chat/completions", content=asked, headers=headers) as reply:
            assert b"".join(reply.iter_raw()) == answered
    assert received[0][2] == asked
    [call] = wait_for(lambda: proxy.calls)
    assert (call.input_tokens, call.output_tokens) == (7, 3)


def test_an_event_is_passed_on_at_once_and_hanging_up_reaches_the_provider(start):
    hung_up = threading.Event()

    def ping_and_wait(connection):
        connection.sendall(STREAM_HEAD + PING)
        connection.recv(1)
        hung_up.set()

    with raw_upstream(ping_and_wait) as (url, _):
        proxy = start(url)
        with httpx.stream("POST", f"{proxy.url}/v1/messages", content=ODD_BODY) as reply:
            assert next(reply.iter_raw()) == b": ping\n\n"
        assert hung_up.wait(60)
    assert [call.stop for call in wait_for(lambda: proxy.calls)] == ["abandoned"]


def test_a_stream_that_breaks_off_breaks_off_for_the_agent_too(start):
    with raw_upstream(STREAM_HEAD + PING) as (url, _):
        proxy = start(url)
        with pytest.raises(httpx.RemoteProtocolError):
            httpx.post(f"{proxy.url}/v1/messages", content=ODD_BODY)
    assert [call.stop for call in proxy.calls] == ["error"]


def test_a_providers_error_is_not_retried_and_a_dead_one_names_no_key(start, model):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        proxy = start(model.url, f"dead=http://127.0.0.1:{unused.getsockname()[1]}")
        model.behaviour = lambda _: Reply("overloaded", status=529, headers={"x-should-retry": "true"})
        busy = httpx.post(f"{proxy.url}/v1/chat/completions", content=ODD_BODY.replace(b"9e3", b"9"))
        dead = httpx.post(f"{proxy.url}/dead/v1/messages?key=SECRET", content=ODD_BODY)
    assert (busy.status_code, busy.headers["x-should-retry"], len(model.requests)) == (529, "true", 1)
    assert dead.status_code == 502 and "SECRET" not in dead.text
    assert [call.stop for call in proxy.calls] == ["error", "error"]


@pytest.mark.parametrize(
    "broken",
    [
        "driftscope.otel.shim.exchange.track",
        "driftscope.otel.shim.exchange.changed",
        "driftscope.otel.shim.exchange.reply_of",
        "driftscope.otel.shim.posting.Endpoint.request",
        "driftscope.conversation.forms.assembler.Assembler.feed",
    ],
)
def test_a_fault_in_our_analysis_never_fails_a_call(start, model, monkeypatch, caplog, broken):
    caplog.set_level("DEBUG", "driftscope.shim")
    app = APPS["anthropic"](start(model.url, attach=True, remedy=["prompt_rules"]))
    monkeypatch.setattr(broken, lambda *_: 1 / 0)
    app.history = [app.user("Hi")]
    assert "".join(map(app.piece, app.stream())) == "Answer 1."
    wait_for(lambda: "ZeroDivisionError" in caplog.text)


@pytest.mark.parametrize(
    "body", [b"", b"not json", b"[1]", b'{"messages": 5}', b"[" * 100_000, b'{"messages": [1]}']
)
def test_a_body_that_we_cannot_read_is_the_providers_to_judge(start, body):
    with raw_upstream(response(b"no", status="400 Bad Request")) as (url, received):
        reply = httpx.post(f"{start(url).url}/v1/messages", content=body)
    assert (reply.status_code, reply.text, received[0][2]) == (400, "no", body)


@pytest.mark.parametrize(
    ("line", "header", "status"),
    [
        ("POST /v1/messages", "Origin: https://page.example", 403),
        ("OPTIONS /v1/messages", "Origin: null", 403),
        ("GET /v1/models", "Sec-Fetch-Site: cross-site", 403),
        ("GET /v1/models", "Host: page.example", 403),
        ("GET /v1/responses", "Upgrade: websocket\r\nConnection: Upgrade", 426),
        ("GET /v1/%2e%2e/other", "Accept: */*", 400),
        ("POST /v1/messages", f"Content-Length: {2**40}", 413),
    ],
)
def test_what_is_refused_never_reaches_the_upstream(start, line, header, status):
    with raw_upstream(response(b"")) as (url, received):
        host = "" if header.startswith("Host") else "Host: localhost\r\n"
        assert ask_raw(start(url), f"{line} HTTP/1.1\r\n{host}{header}\r\n\r\n".encode()) == status
    assert received == []


def test_a_request_cannot_name_another_upstream(start):
    with raw_upstream(response(b"")) as (url, _), raw_upstream(response(b"")) as (other, reached):
        proxy = start(url)
        address = other.removeprefix("http://")
        statuses = [
            ask_raw(proxy, f"{line} HTTP/1.1\r\nHost: {address}\r\n\r\n".encode())
            for line in (f"GET {other}/x", f"CONNECT {address}", f"GET //{address}/x")
        ]
    assert (statuses, reached) == ([400, 400, 200], [])


@given(st.text())
def test_no_path_leads_to_another_host_or_out_of_the_upstreams_folder(path):
    try:
        _, url = Upstreams(["https://up.example/api"]).route(path)
    except Refusal:
        return
    assert url.startswith("https://up.example/api/") and "/../" not in url.partition("?")[0] + "/"


@pytest.mark.parametrize("encoding", [None, *PACKERS])
def test_a_body_past_the_limit_is_refused_however_it_is_sent(start, encoding):
    body = b" " * 200_000
    with raw_upstream(response(b"")) as (url, received):
        proxy = start(url, limits=Limits(proxy_request_bytes=10_000))
        content = PACKERS[encoding](body) if encoding else iter([body])
        reply = httpx.post(
            f"{proxy.url}/v1/messages", content=content, headers={"content-encoding": encoding or ""}
        )
    assert (reply.status_code, received) == (413, []) and "proxy_request_bytes" in reply.text


@pytest.mark.parametrize(
    ("upstream", "path", "url"),
    [
        ("https://a.example", "/v1/messages?beta=true", "https://a.example/v1/messages?beta=true"),
        ("https://a.example/", "/messages", "https://a.example/v1/messages"),
        ("https://a.example/v1", "/v1/responses", "https://a.example/v1/responses"),
        ("https://a.example/v1", "/responses", "https://a.example/v1/responses"),
        ("local=http://127.0.0.1:1", "/local/v1/chat/completions", "http://127.0.0.1:1/v1/chat/completions"),
    ],
)
def test_a_base_url_works_with_and_without_its_version(upstream, path, url):
    assert Upstreams([upstream]).route(path)[1] == url


def test_with_a_token_only_its_holders_get_through_and_it_goes_no_further(start, model):
    with pytest.raises(InputError, match="DRIFTSCOPE_PROXY_TOKEN"):
        start(model.url, listen="0.0.0.0:0")
    proxy, body = start(model.url, token="s3cret"), ODD_BODY.replace(b"9e3", b"900")
    statuses = [
        httpx.post(f"{proxy.url}{prefix}/v1/messages", content=body, headers=headers).status_code
        for prefix, headers in [
            ("", {}),
            ("/wrong", {}),
            ("/s3cret", {}),
            ("", {"x-driftscope-token": "s3cret"}),
        ]
    ]
    assert statuses == [401, 401, 200, 200]
    assert len(model.requests) == 2 and not any("s3cret" in f"{r.path}{r.headers}" for r in model.requests)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--upstream", "api.example"], "is a URL such as"),
        (["--upstream", "https://me:pw@a.example"], "no query or password"),
        (["--upstream", "https://a.example", "--upstream", "https://b.example"], "a name of its own"),
        (["--upstream", "https://a.example", "--remedy", "flatten"], "needs --attach"),
        (["--upstream", "https://a.example", "--attach", "--remedy", "magic"], "no remedy 'magic'"),
        (["--upstream", "https://a.example", "--tls-key", "k.pem"], "both a certificate and its key"),
    ],
)
def test_bad_arguments_are_explained(cli, arguments, message):
    code, _, err = cli("proxy", *arguments)
    assert code == 2 and message in err
