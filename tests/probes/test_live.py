"""The key `p` in the real monitor, on long sessions of the real agent CLIs. Only the model is scripted."""

import asyncio

import pytest

from driftscope.core.own_spending import runs, total
from driftscope.core.store import Store
from driftscope.probes.domains.catalog import find
from tests.rig.clis import ClaudeCode, Codex
from tests.rig.model import ScriptedModel, Thinker
from tests.rig.noise import FAINT_NOISE
from tests.tui.driving import driving

pytestmark = pytest.mark.outside
CONTEXT = 120_000
SECONDS_A_CALL = 8  # So a baseline outlasts a five-minute cache, as it does with a hosted model.
A_DAY = 86_400


def solve(request):
    probe = find(request.last_user_text)
    return f"ANSWER: {probe.answer}" if probe else "Done."


def fill(agent):
    """Starts a session, and has it read logs until its context is that large."""
    (agent.cwd / "build.log").write_text("compiled one more module without warnings\n" * 200)
    agent.start()
    agent.say("Read the build log.", agent.shell("cat build.log"))
    while (size := agent.model.requests[-1].input_tokens) < CONTEXT:
        reads = [agent.shell("cat build.log")] * max((CONTEXT - size) // 2500, 1)
        agent.say(f"Read it again, from {size}.", *reads)


async def press_p(agent, store, state):
    """Returns the stored result, and the calls that it took as the provider billed them."""
    session = agent.session_id
    transcript = agent.transcript.read_bytes()
    async with driving() as tui:
        await tui.until(state)
        await tui.press("/", *session[-8:], "enter")
        await tui.until(lambda: (row := tui.app.screen.current_row()) and row.id == session)
        await tui.until(lambda: (found := store.session(session)) and found.context_tokens >= CONTEXT)
        seen = len(agent.model.ledger)
        await tui.press("p")
        await tui.until("Stops at")
        assert (session[:8] in tui.text(), len(agent.model.ledger)) == (True, seen)
        await tui.press("y")
        await tui.until(lambda: store.session(session).probe_results, timeout=900)
        (result,) = store.session(session).probe_results
        await tui.until(f"{result.length.verdict}: ")
    billed = agent.model.ledger[seen:]
    assert total(runs(store, session)).calls == result.calls == len(billed)
    assert agent.transcript.read_bytes() == transcript
    return result, billed


def cold_reads(billed):
    return sum(call.input_tokens - call.cache_read_tokens > CONTEXT / 10 for call in billed if is_long(call))


def is_long(call):
    return call.input_tokens > CONTEXT / 2


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("program", [ClaudeCode, Codex])
async def test_p_gives_the_right_verdict_for_one_cold_read_of_the_context(home, settings, program):
    thinker = Thinker(tokens=800, noise=FAINT_NOISE, drop=0.5, answer=solve, shows_text=False)

    def slowly(request):
        model.cache.wait(SECONDS_A_CALL)
        return thinker(request)

    with ScriptedModel(slowly, strict=True) as model, program(home, model) as agent, Store.open() as store:
        await asyncio.to_thread(fill, agent)
        agent.stop()
        model.cache.wait(A_DAY)
        thinker.long_context = CONTEXT // 2
        ended, billed = await press_p(agent, store, "1 ended")
        assert (ended.length.verdict, ended.domain, ended.accuracy) == ("drift", "code", (1, 1))
        assert ended.length.interval[0] < 0.5 < ended.length.interval[1]
        assert cold_reads(billed) == 1

        thinker.long_context = None
        await asyncio.to_thread(fill, agent)
        running, billed = await press_p(agent, store, " done ")
        assert (running.length.verdict, cold_reads(billed)) == ("steady", 0)
        assert running.calls < 30  # The baseline is not made again.
        assert (len(store.session_ids()), len(agent.sessions()), model.rejected) == (2, 2, [])
