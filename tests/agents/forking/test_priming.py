"""When a view is primed, and that each priming is reported once."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from driftscope.agents.forking.base import ForkRequest
from driftscope.agents.forking.child import StopConditions
from driftscope.agents.forking.priming import Primer
from driftscope.agents.forking.snapshot import Edit
from driftscope.conversation.model_names import caches_at_breakpoints
from driftscope.core.errors import Unavailable
from driftscope.core.subject import Reply, Retryable


class Provider:
    """Only a priming leaves something that a question can read."""

    def __init__(self, caches=True):
        self.caches = caches
        self.warm = False
        self.prompts = []

    def ask(self, request):
        self.prompts.append(request.prompt)
        if request.prompt == "fail":
            raise Retryable("overloaded")
        read = 1000 if self.warm else 0
        if not request.prompt:
            time.sleep(0.02)
            self.warm = self.caches
        return Reply(status="complete", input_tokens=1000, cache_read_tokens=read)


def request(prompt, changes=None, events=()):
    return ForkRequest(prompt, Edit(changes or {}, frozenset(), ()), "gpt-6", StopConditions(60, events))


def test_only_the_newer_openai_models_need_it():
    assert all(map(caches_at_breakpoints, ["gpt-5.6", "gpt-5.10-mini", "openai/gpt-6.3-astra"]))
    assert not any(map(caches_at_breakpoints, ["gpt-5.5", "gpt-5", "gpt-oss-120b", "claude-opus-5-6", None]))


def test_threads_share_one_priming_for_each_view():
    provider = Provider()
    primer = Primer(provider.ask)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(primer.ask, map(request, "abcd")))
    assert provider.prompts.index("") == 0
    assert provider.prompts.count("") == sum(reply.priming is not None for reply in replies) == 1
    assert primer.ask(request("e", {1: None})).priming


def test_a_priming_is_reported_even_if_its_question_fails():
    provider = Provider()
    primer = Primer(provider.ask)
    with pytest.raises(Retryable):
        primer.ask(request("fail"))
    assert primer.ask(request("a")).priming
    assert provider.prompts == ["", "fail", "a"]


def test_a_view_is_primed_again_after_a_miss_or_a_long_pause(monkeypatch):
    provider = Provider()
    primer = Primer(provider.ask)
    primer.ask(request("a"))
    provider.warm = False
    primer.ask(request("b"))
    primer.ask(request("c"))
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    primer.ask(request("d"))
    assert provider.prompts == ["", "a", "b", "", "c", "", "d"]


def test_priming_stops_where_nothing_is_cached():
    provider = Provider(caches=False)
    primer = Primer(provider.ask)
    for prompt in "abcd":
        primer.ask(request(prompt))
    assert provider.prompts == ["", "a", "", "b", "c", "d"]


def test_waiting_for_another_threads_priming_can_be_cancelled():
    begun = threading.Event()
    finish = threading.Event()

    def ask(_):
        begun.set()
        finish.wait(60)
        return Reply(status="complete")

    primer = Primer(ask)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(primer.ask, request("a"))
        begun.wait(60)
        with pytest.raises(Unavailable, match="cancelled"):
            primer.ask(request("b", events=[begun]))
        finish.set()
