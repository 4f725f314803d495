"""Every key works in the demo: on the recorded sessions, and on a simulated one."""

import pytest

from driftscope.monitor.demo import subject, taped
from driftscope.monitor.demo.player import demo_monitor
from tests.tui.driving import driving


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    for module in (subject, taped):
        monkeypatch.setattr(module, "_SECONDS_A_REPLY", 0)


async def act(monitor, key, wanted, full_test=False):
    await monitor.press(key)
    if full_test:
        await monitor.until("rules out a drop of 30%")
        await monitor.press("f")
        await monitor.until("rules out a drop of 20%")
    await monitor.until("go ahead")
    await monitor.press("y")
    await monitor.until(wanted)
    await monitor.until(lambda: not monitor.app.services.runs.activity(None))
    if getattr(monitor.app.screen, "body", None):
        await monitor.press("escape")


async def select(monitor, project, search=None):
    await monitor.until(f" {project} ")
    await monitor.press("/", *(search or project), "enter")
    await monitor.until(lambda: monitor.app.screen.current_row().project == project)


async def test_the_recorded_session_is_probed_bisected_and_compacted():
    async with driving(demo_monitor(), size=(140, 40)) as monitor:
        await select(monitor, "smollm3", "Six")
        assert "smollm3-3b" in monitor.screen() and "SIMULATED" not in monitor.screen()
        await act(monitor, "p", "%, confirmed", full_test=True)
        assert "(simulated)" not in monitor.text()
        await act(monitor, "d", "The search took")
        await act(monitor, "c", "Probe again")
        await act(monitor, "p", "Spent")


async def test_the_recorded_app_goes_from_suspicion_to_a_measured_recovery():
    async with driving(demo_monitor(), size=(140, 40)) as monitor:
        await select(monitor, "toolbot")
        await monitor.until("? no thinking")
        await act(monitor, "d", "0 of 6 replies think here, against 6 of 6")
        await monitor.until("! no thinking")
        await monitor.press("m")
        await monitor.until("go ahead")
        await monitor.press("y")
        await monitor.until("`cue` gains on forks")
        await monitor.press("y")
        await monitor.until("length against clean 0.92")
        await monitor.press("escape")
        await monitor.until("Since the remedy, 4 of 4 calls think")


async def test_a_simulated_session_recovers_and_says_that_it_is_simulated():
    async with driving(demo_monitor(), size=(140, 40)) as monitor:
        await select(monitor, "payments")
        await act(monitor, "p", "probes (simulated)")
        await act(monitor, "d", "Culprit: ")
        await act(monitor, "c", "Probe again")
        await act(monitor, "p", "✓ steady")
        await act(monitor, "h", "Handed off")


async def test_it_starts_on_an_alert_and_shows_who_waits_and_what_fills_a_context():
    async with driving(demo_monitor()) as monitor:
        await monitor.until("! approve")
        await monitor.until("→ See whether the work got easier")
        assert monitor.app.screen.current_row().title == "Retry failed refunds"
        await monitor.press("enter", "enter")
        await monitor.until("This reply is simulated.")
        await monitor.press("escape", "escape", "w")
        await monitor.until("Wants to: Bash: alembic upgrade head")
        await monitor.press("w", "u")
        await monitor.until("tickets (MCP server)")
