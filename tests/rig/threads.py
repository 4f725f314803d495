"""Histories that a server holds: Anthropic's threads and Gemini's interactions, by their guides and SDKs."""

import json

from tests.rig.incoming import steps_of

_CREATE_ONLY = ("system", "tools")
_MOST_CACHE_MARKS = 4


class ThreadError(Exception):
    def __init__(self, status, message, code=None):
        super().__init__(message)
        self.status, self.code = status, code

    def body(self):
        kind = "not_found_error" if self.status == 404 else "invalid_request_error"
        details = {"details": {"error_code": self.code}} if self.code else {}
        return {"type": "error", "error": {"type": kind, "message": str(self)} | details}


class Threads:
    def __init__(self):
        self.held = {}  # by reply: the whole request that it answered, with the reply as its last message
        self._continued = set()

    def resolve(self, request):
        """Puts the thread's history into the request's `body`. Its `raw` stays as it came."""
        body = request.body
        if previous := body.get("previous_interaction_id"):
            if previous not in self.held:
                raise ThreadError(404, "no such interaction")
            request.body = body | {"input": self.held[previous] + steps_of(body["input"])}
        if request.api != "anthropic" or not body.get("thread"):
            return
        if "message-threads" not in request.headers.get("anthropic-beta", ""):
            raise ThreadError(400, "thread: needs its beta header")
        if json.dumps(body).count('"cache_control"') > _MOST_CACHE_MARKS:
            raise ThreadError(400, "a request takes at most 4 blocks with cache_control")
        if body["thread"]["type"] == "create":
            return
        previous = body["thread"]["previous_message_id"]
        if repeated := [name for name in _CREATE_ONLY if name in body]:
            raise ThreadError(400, f"{repeated[0]}: not allowed on a request that continues a thread")
        if previous not in self.held:
            raise ThreadError(404, "no such thread", "thread_not_found")
        if previous in self._continued:
            raise ThreadError(400, "this reply has been continued already", "thread_already_continued")
        held = self.held[previous]
        if body["model"] != held["model"]:
            raise ThreadError(400, "model: differs from the thread's", "thread_fingerprint_mismatch")
        kept = {name: held[name] for name in _CREATE_ONLY if name in held}
        request.body = body | kept | {"messages": held["messages"] + body["messages"]}

    def keep(self, request, reply):
        body = request.body
        if request.api == "interactions" and body.get("store", True):
            self.held[reply["id"]] = steps_of(body["input"]) + reply["steps"]
        if request.api == "anthropic" and body.get("thread"):
            self._continued.add(body["thread"].get("previous_message_id"))
            said = {"role": "assistant", "content": reply["content"]}
            self.held[reply["id"]] = body | {"messages": [*body["messages"], said]}
