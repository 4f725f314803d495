"""The scripted model's HTTP side: routes, streams and broken connections."""

import gzip
import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.rig import bedrock, interactions, ollama, outgoing
from tests.rig.incoming import Request
from tests.rig.threads import ThreadError

_WRITERS = outgoing.WRITERS | {
    "converse": bedrock.reply,
    "interactions": interactions.reply,
    "ollama": ollama.reply,
}
_FRAMINGS = {
    "converse": (bedrock.frame, bedrock.EVENT_STREAM),
    "ollama": (ollama.frame, "application/x-ndjson"),
}


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, model, port):
        super().__init__(("127.0.0.1", port), _Handler)
        self.model = model


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # Clients that time out or are cancelled hang up.
            super().handle()

    def do_GET(self):
        self._send(404, outgoing.error("chat", 404, "no such route"))

    def do_POST(self):
        raw, path, model = self._read(), self.path.split("?")[0], self.server.model
        if path.endswith(("count_tokens", ":countTokens")):
            return self._send(200, {"input_tokens": len(raw) // 4, "totalTokens": len(raw) // 4})
        routes = {
            "/completions": "chat",
            "/responses": "responses",
            "/messages": "anthropic",
            "Content": "gemini",
            "/interactions": "interactions",
            "/api/chat": "ollama",
            "/converse": "converse",
            "/converse-stream": "converse",
        }
        api = next((api for ending, api in routes.items() if path.endswith(ending)), None)
        if api is None:
            return self.do_GET()
        request = Request(api, path, {k.lower(): v for k, v in self.headers.items()}, raw, json.loads(raw))
        request.query = self.path.partition("?")[2]
        try:
            model.threads.resolve(request)
        except ThreadError as error:
            model.rejected.append(str(error))
            return self._send(error.status, error.body())
        reply = model.decide(request)
        if model.stopping.wait(reply.delay):
            raise ConnectionAbortedError
        if reply.status != 200:
            body = outgoing.error(api, reply.status, reply.text, reply.error_code)
            return self._send(reply.status, body, reply.headers)
        entry = model.account(request, reply)
        whole, events = _WRITERS[api](request, reply, entry, model.flavour)
        model.threads.keep(request, whole)
        headers = {"request-id": f"req_{entry.key}", "x-request-id": f"req_{entry.key}"} | reply.headers
        if request.stream:
            frame, content_type = _FRAMINGS.get(api, (_sent_event, "text/event-stream"))
            return self._stream(map(frame, events), content_type, headers, reply.break_after)
        return self._send(200, whole, headers, broken=reply.break_after is not None)

    def _read(self):
        if "chunked" in self.headers.get("transfer-encoding", ""):
            raw = b""
            while size := int(self.rfile.readline(), 16):
                raw += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        else:
            raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        return gzip.decompress(raw) if self.headers.get("content-encoding") == "gzip" else raw

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send(self, status, body, headers=None, broken=False):
        data = json.dumps(body).encode()
        self._begin(
            status, {"content-type": "application/json", "content-length": len(data)} | (headers or {})
        )
        self.wfile.write(data[: len(data) // 2] if broken else data)
        self.close_connection |= broken

    def _stream(self, events, content_type, headers, break_after):
        self._begin(200, {"content-type": content_type, "transfer-encoding": "chunked"} | headers)
        for data in list(events)[:break_after]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if break_after is None:
            self.wfile.write(b"0\r\n\r\n")
        else:
            self.close_connection = True


def _sent_event(event):
    kind = isinstance(event, dict) and event.get("type", event.get("event_type"))
    name = f"event: {kind}\n" if kind else ""
    return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
