"""A loopback relay to the model that keeps every reply, so that the study can be checked and replayed."""

import json
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Recorder(ThreadingHTTPServer):
    def __init__(self, port, endpoint, file):
        super().__init__(("127.0.0.1", port), _Relay)
        self.endpoint, self.file, self.stage = endpoint.rstrip("/"), file, ""
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def replies(self):
        return [json.loads(line) for line in self.file.read_text().splitlines()]

    def keep(self, request, response):
        record = {"stage": self.stage, "messages": request["messages"], "response": essentials(response)}
        with self._lock, self.file.open("a") as file:
            file.write(json.dumps(record) + "\n")


def essentials(response):
    usage = {name: count for name, count in response["usage"].items() if name != "prompt_tokens_details"}
    return {"model": response["model"], "choices": response["choices"], "usage": usage}


class _Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        headers = {
            name: self.headers[name] for name in ("content-type", "authorization") if self.headers[name]
        }
        request = urllib.request.Request(self.server.endpoint + self.path.removeprefix("/v1"), body, headers)
        try:
            with urllib.request.urlopen(request) as response:
                status, reply = response.status, response.read()
            self.server.keep(json.loads(body), json.loads(reply))
        except urllib.error.HTTPError as error:
            status, reply = error.code, error.read()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass
