"""A scripted model on a free loopback port: OpenAI's, Anthropic's, Gemini's and Bedrock's APIs.

    with ScriptedModel(lambda request: Reply("42", reasoning_tokens=300)) as model:
        OpenAI(base_url=model.openai_url, api_key="dummy")    # The others take model.url
        ...
        model.requests, model.ledger

`python -m tests.rig.model` serves a `Thinker` and prints its address.
"""

import argparse
import bisect
import json
import threading
import uuid
from contextlib import suppress
from dataclasses import replace

from tests.rig import refusals
from tests.rig.cache import PromptCache, refusal
from tests.rig.incoming import tokens_in
from tests.rig.replies import Entry, Reply, ToolCall, in_turn
from tests.rig.server import ModelServer
from tests.rig.thinker import Thinker
from tests.rig.threads import Threads

__all__ = ["Reply", "ScriptedModel", "Thinker", "ToolCall", "in_turn"]

_ID_PREFIXES = {"chat": "chatcmpl-", "responses": "resp_", "anthropic": "msg_", "interactions": "v1_"}


class ScriptedModel:
    """`behaviour` maps a Request to a Reply or a string, and may be swapped while the server runs.

    `flavour` shapes Chat Completions: "openai" gives a count and no text, "compatible" gives
    `reasoning_content` and a count, "uncounted" gives the text alone. Two play gateways: "text_counted"
    counts only the reasoning text that it shows, and "total_only" has it in no count but the total.

    `strict` answers 400 to what real APIs reject, and lists the reasons in `rejected`. Then, too, a model
    that thinks only when asked does not think unasked.

    `requests`, and the `ledger` of those that were answered, are both in order of arrival. An agent CLI's
    side requests come at any moment, so they are in neither, but in `asides`.
    """

    def __init__(self, behaviour=None, *, flavour="compatible", strict=False, cache=True, port=0):
        self.behaviour = behaviour or Thinker()
        self.flavour = flavour
        self.strict = strict
        self.cache = PromptCache() if cache else None
        self.serves_agent_cli = False  # An Agent sets it.
        self.requests = []
        self.ledger = []
        self.asides = []
        self.rejected = []
        self.stopping = threading.Event()
        self.threads = Threads()
        self._lock = threading.Lock()
        self._server = ModelServer(self, port)
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.openai_url = f"{self.url}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self._server.shutdown()
        self._server.server_close()

    def decide(self, request):
        """Records the request, and returns the Reply to give."""
        with self._lock:
            if self.serves_agent_cli and request.aside:
                self.asides.append(request)
            else:
                self.requests.append(request)
                request.number = len(self.requests)
        if fault := refusal(request) or (self.strict and (request.fault() or refusals.refusal(request))):
            self.rejected.append(fault)
            return Reply(fault, status=400)
        reply = self.behaviour(request)
        reply = Reply(reply) if isinstance(reply, str) else reply
        if self.strict and not refusals.thinks(request):
            reply = replace(reply, reasoning="", reasoning_tokens=0)
        thought = tokens_in(reply.reasoning) if reply.reasoning_tokens is None else reply.reasoning_tokens
        if (limit := request.max_tokens) and thought >= limit:
            cut = reply.reasoning[: limit * 4]
            return replace(
                reply, text="", reasoning=cut, reasoning_tokens=limit, tool_calls=[], finish="length"
            )
        return replace(reply, reasoning_tokens=thought)

    def account(self, request, reply):
        """Returns the true counts of a reply that is about to be sent, and enters them in the ledger."""
        key = uuid.uuid4().hex[:20]
        visible = tokens_in(reply.text + "".join(json.dumps(call.arguments) for call in reply.tool_calls))
        with self._lock:
            read, written = self.cache.use(request) if self.cache else (0, 0)
            entry = Entry(
                request=request,
                key=key,
                id=reply.id or _ID_PREFIXES.get(request.api, "") + key,
                model=reply.model or request.model,
                finish=reply.finish or ("tool" if reply.tool_calls else "end"),
                counted=reply.counted and (request.api != "chat" or self.flavour != "uncounted"),
                input_tokens=request.input_tokens,
                cache_read_tokens=read,
                cache_write_tokens=written,
                output_tokens=visible + reply.reasoning_tokens,
                reasoning_tokens=reply.reasoning_tokens,
            )
            if request.number:
                bisect.insort(self.ledger, entry, key=lambda each: each.request.number)
        return entry


def main():
    parser = argparse.ArgumentParser(description="Serve a scripted model on loopback.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--flavour", choices=["openai", "compatible", "uncounted"], default="compatible")
    parser.add_argument("--strict", action="store_true")
    parser.add_argument("--long-context", type=int, help="think less above this many input tokens")
    parser.add_argument("--marker", help="think less when the request holds this text")
    args = parser.parse_args()
    thinker = Thinker(long_context=args.long_context, marker=args.marker)
    with ScriptedModel(thinker, flavour=args.flavour, strict=args.strict, port=args.port) as model:
        print(model.url, flush=True)
        with suppress(KeyboardInterrupt):
            model.stopping.wait()


if __name__ == "__main__":
    main()
