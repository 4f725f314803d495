"""A loopback relay that plays a tape, and adds to it whatever the model has still to be asked.

So a study resumes where it stopped, and steps that run side by side share the replies they have in common.
"""

import fcntl
import json
import tempfile
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import msgspec

from driftscope.core.text import digest
from driftscope.monitor.demo.tape import ASKED, AppCall, Places, Taped, read_tape

_QUESTION_CHARACTERS = 300


class Relay(ThreadingHTTPServer):
    def __init__(self, tape, endpoint):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self.failure = None
        self.added = []  # to its history, by an app, since the last reply
        self._tape = tape
        self._endpoint = endpoint
        self._known = {}
        self.begin(ASKED)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def begin(self, part, keep=None):
        """Goes back to the start of a part. An app says how it will `keep` a reply, and sets `added`."""
        self._places = Places(part)
        self._keep = keep

    def answer(self, body, headers):
        asked = json.loads(body)
        place = self._places.next_for(asked)
        if place not in self._known:
            lock = Path(tempfile.gettempdir(), f"study-{digest(str(self._tape), str(place))}.lock")
            with lock.open("w") as held:
                fcntl.flock(held, fcntl.LOCK_EX)  # Another step may be waiting for this very reply.
                self._known |= {each.place: each.response for each in read_tape(self._tape)}
                try:
                    return self._known.get(place) or self._record(place, asked, body, headers)
                finally:
                    lock.unlink(missing_ok=True)
        return self._known[place]

    def _record(self, place, asked, body, headers):
        question = [each for each in asked["messages"] if each["role"] == "user"][-1]["content"]
        question = str(question)[-_QUESTION_CHARACTERS:]
        if not self._endpoint:
            raise OSError(f"the tape holds no reply to {question!r}; give --endpoint")
        started = round(time.time())
        request = urllib.request.Request(f"{self._endpoint}/chat/completions", body, headers)
        with urllib.request.urlopen(request) as response:
            whole = json.load(response)
        usage = {name: count for name, count in whole["usage"].items() if name != "prompt_tokens_details"}
        reply = {"model": whole["model"], "choices": whole["choices"], "usage": usage}
        app = self._keep and AppCall(self.added, self._keep(reply), asked.get("tools", []))
        seconds = (started, round(time.time()))
        taped = Taped(place=place, seconds=seconds, question="" if app else question, app=app, response=reply)
        with self._tape.open("ab", buffering=0) as file:
            file.write(msgspec.json.encode(taped) + b"\n")
        return reply


class _Handler(BaseHTTPRequestHandler):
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
