"""A loopback relay that keeps the model's replies, and asks it only for those that it does not yet have.

Each step has a relay of its own. So no step gets a reply twice, steps share the replies that they have in
common, and an interrupted study loses only the calls under way.
"""

import json
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_appending = threading.Lock()


def recorded(file):
    """In the order asked, since short replies arrive first."""
    with _appending:
        lines = file.read_text().splitlines() if file.exists() else []
    return sorted(map(json.loads, lines), key=lambda record: record["asked"])


def essentials(reply):
    usage = {name: count for name, count in reply["usage"].items() if name != "prompt_tokens_details"}
    return {"model": reply["model"], "choices": reply["choices"], "usage": usage}


class Recorder(ThreadingHTTPServer):
    def __init__(self, endpoint, file):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.endpoint, self.file = endpoint.rstrip("/"), file
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self._left, self._lock, self.failure = recorded(file), threading.Lock(), None
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, body, headers):
        messages, asked = json.loads(body)["messages"], time.time()
        with self._lock:
            for place, record in enumerate(self._left):
                if record["messages"] == messages:
                    return self._left.pop(place)["response"]
        request = urllib.request.Request(f"{self.endpoint}/chat/completions", body, headers)
        with urllib.request.urlopen(request) as response:
            reply = essentials(json.load(response))
        with _appending, self.file.open("a") as file:
            file.write(json.dumps({"asked": asked, "messages": messages, "response": reply}) + "\n")
        return reply


class _Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        headers = {
            name: self.headers[name] for name in ("content-type", "authorization") if self.headers[name]
        }
        try:
            status, reply = 200, json.dumps(self.server.answer(body, headers)).encode()
        except OSError as error:
            self.server.failure = error
            status, reply = 400, json.dumps({"error": {"message": str(error)}}).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass
