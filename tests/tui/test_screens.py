import sys
import threading
import time
import types

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from textual.events import Key

from driftscope.core.errors import Unavailable
from driftscope.core.records import Compaction
from driftscope.core.settings import ScreenSettings, Thresholds
from driftscope.core.store import Store
from driftscope.monitor.actions.plan import Message, Plan
from driftscope.monitor.demo.player import demo_monitor
from driftscope.monitor.monitor import Monitor
from driftscope.monitor.summaries.refresh import Refresher
from driftscope.tui import plots
from tests.events import finding, info, probed, turns
from tests.tui.driving import driving


def add(*events):
    with Store.open() as store:
        store.add(events)
        Refresher(store).refresh(Thresholds(), 60)


def session(name, ago=100, lengths=(300, 400), **fields):
    start = time.time() - ago
    return [info(name, start, **fields), *turns(lengths, name, start)]


@pytest.fixture
def probe_action(monkeypatch):
    """Puts a function in place of what `p` prepares."""

    def use(prepare):
        monkeypatch.setitem(
            sys.modules,
            "driftscope.monitor.actions.probe",
            types.SimpleNamespace(prepare=prepare, message=Message),
        )

    return use


async def test_it_does_not_say_that_there_are_no_sessions_while_history_is_being_read(monkeypatch):
    async with driving() as monitor:
        await monitor.until("No sessions yet")
        services = monitor.app.services
        while_reading = replace(services.snapshot, reading="reading history, 507 files to go")
        monkeypatch.setattr(services.monitor, "snapshot", lambda: while_reading)
        await monitor.until("507 files to go")
        assert "No sessions yet" not in monitor.screen()
        monkeypatch.setattr(services.monitor, "snapshot", lambda: replace(while_reading, reading=""))
        await monitor.until("No sessions yet")


async def test_the_empty_screen_says_where_it_looked_and_every_key_works(home):
    async with driving(size=(160, 30)) as monitor:
        await monitor.until("No sessions yet")
        assert str(home / ".claude" / "projects") in monitor.screen()
        await monitor.press(
            "enter",
            "down",
            "end",
            *"pdchmixzysat",
            "n",
            "enter",
            "escape",
            "space",
            "escape",
            "!",
            "escape",
            "?",
        )
        await monitor.until("Change the sort order")
        await monitor.press("escape", "D")
        assert monitor.app.return_value == "demo"


async def test_the_first_line_says_who_needs_you_until_snoozed():
    add(*session("calm"), *session("shop", ago=50))
    async with driving() as monitor:
        await monitor.until("Nothing needs you")
        add(probed(time.time(), "drift", 0.55, "shop"))
        await monitor.until(lambda: "1 session needs you  shop: Drift" in monitor.screen().splitlines()[0])
        await monitor.press("a")
        assert "calm" not in monitor.screen()
        await monitor.press("z")
        await monitor.until("Nothing needs you")


async def test_selection_follows_the_session_when_the_order_changes():
    add(*session("first", 100), *session("second", 200))
    async with driving() as monitor:
        await monitor.until("second")
        await monitor.press("down")
        add(*session("newest", 10), *session("newer", 20))
        await monitor.until("newest")
        assert monitor.app.screen.current_row().id == "second"


async def test_filter_sort_and_jump_by_trace_id():
    add(*session("alpha", 300), *session("beta"), *turns([5], "beta", trace_id="feed01"))
    add(*turns([5, 6], "gamma", trace_id="cafe02")[:2], *turns([5, 6], "gamma")[2:])
    async with driving() as monitor:
        await monitor.until("alpha")
        await monitor.press("s", "s", "s")
        assert monitor.screen().index("alpha") < monitor.screen().index("gamma")
        await monitor.press("/", *"alp", "enter")
        assert "beta" not in monitor.screen()
        await monitor.press("escape", "/", *"cafe02", "enter")
        await monitor.until("1 overview")
        assert monitor.app.screen.current_row().id == "gamma"


async def test_old_findings_sort_first_by_attention_and_keep_their_sample_size():
    add(*session("calm"), *session("fallen", 86400, [400] * 40 + [0, 0, 0, 0, 0, 0, 0, 0, 400] * 12))
    async with driving(size=(60, 24)) as monitor:
        await monitor.until("fallen")
        await monitor.press("s")
        assert monitor.app.screen.current_row().id == "fallen"
        assert "148 calls)" in monitor.screen()


async def test_a_filter_that_hides_the_selection_selects_its_first_match():
    add(*session("web-new", 100), *session("web-old", 200), *session("api", 300))
    async with driving() as monitor:
        await monitor.until("api")
        await monitor.press("end", "/", *"web", "enter")
        assert monitor.app.screen.current_row().id == "web-new"


async def test_a_filter_typed_in_one_burst_runs_no_action():
    add(*session("alpha", cwd="/projects/quiet/alpha"), *session("beta"))
    async with driving() as monitor:
        await monitor.until("beta")
        for character in "/quiet/al":
            monitor.app.post_message(Key("slash" if character == "/" else character, character))
        await monitor.until("in alpha · /quiet/al")
        assert "beta" not in monitor.screen()


async def test_the_share_that_thinks_and_an_old_compaction_are_shown():
    long_ago = time.time() - 170 * 86400
    add(info("shop"), *turns([400, 0, 0, 0], "shop", long_ago, output_partial=True))
    add(Compaction(session="shop", id="k", time=long_ago - 60))
    async with driving(size=(220, 24)) as monitor:
        await monitor.until("thinks on 25% of 4 calls · typically 400")
        assert "170d ago" in monitor.screen().splitlines()[3]
        await monitor.press("enter", "3")
        await monitor.until(">500")


async def test_session_text_is_never_markup_or_an_escape_sequence():
    nasty = "[/tmp/x] list[int] \x1b[31m\x1b]0;title\x07"
    add(*session("[b]id\x1b[2J", cwd=f"/p/{nasty.replace('/', '')}", agent=nasty))
    add(finding(time.time(), nasty, "[b]id\x1b[2J", evidence=(nasty,), next_step=nasty))
    async with driving(size=(140, 30)) as monitor:
        await monitor.until("[/tmp/x] list[int]")
        for key in ("z", "enter", *"123456", "y"):
            await monitor.press(key)
            assert "\x1b" not in monitor.text()
            assert "\x07" not in monitor.text()
        await monitor.press("4")
        await monitor.until(lambda: monitor.screen().count("[/tmp/x] list[int]") >= 3)


async def test_a_session_opens_at_80_by_24_and_steps_through_its_history():
    async with driving(demo_monitor()) as monitor:
        await monitor.until("payments")
        assert "simulated" in monitor.screen()
        await monitor.press("/", *"payments", "enter", "enter")
        await monitor.until("calls that think")
        assert "the agent's thoughts are about" in monitor.screen()
        for key, text in (("2", "fastest growers"), ("3", "self-checks"), ("4", "Before: ")):
            await monitor.press(key)
            await monitor.until(text)
        await monitor.press(*"{{{{{{")
        await monitor.until(lambda: "as of turn" in monitor.screen() and "Before: " not in monitor.screen())
        await monitor.press("escape")
        await monitor.until("STATUS")


async def test_a_duty_dropped_after_a_compaction_is_named_with_its_turns():
    async with driving(demo_monitor(), size=(120, 30)) as monitor:
        await monitor.until("search")
        await monitor.press("/", *"search", "enter")
        await monitor.until("often fails to run the tests")
        assert "! duty missed" in monitor.screen()
        await monitor.press("enter", "5")
        await monitor.until("✓" * 23 + "│")
        assert "Compaction in turn 23: 23 of 23 before" in monitor.screen()


async def test_ascii_mode_draws_only_ascii():
    async with driving(demo_monitor(), settings=ScreenSettings(ascii=True)) as monitor:
        await monitor.until("payments")
        for key in ("down", "enter", *"23456", "?"):
            await monitor.press(key)
            await monitor.until(lambda: "Loading" not in monitor.screen())
            assert {c for c in monitor.screen() if not c.isascii()} == set()


async def test_the_palette_runs_commands_and_themes_switch():
    async with driving() as monitor:
        await monitor.press(":", *"dark and light")
        await monitor.until("Key: t")
        await monitor.press("enter")
        await monitor.until(lambda: not monitor.app.current_theme.dark)


async def test_an_action_runs_only_once_agreed_and_can_be_cancelled(probe_action):
    started = threading.Event()

    def work(control):
        started.set()
        control.progress("3 of 9")
        control.cancel.wait(30)
        return "stopped early"

    probe_action(lambda target: Plan(title=f"Probe {target.session.id}?", lines=("It costs $1.",), run=work))
    add(*session("shop"))
    async with driving() as monitor:
        await monitor.until("shop")
        await monitor.press("p")
        await monitor.until("It costs $1.")
        await monitor.press("enter", "escape")
        await monitor.until(lambda: not monitor.app.services.runs.activity(None))
        assert not started.is_set()
        await monitor.press("p")
        await monitor.until("Probe shop?")
        await monitor.press("y")
        await monitor.until("probe shop: 3 of 9")
        await monitor.press("x")
        await monitor.until("stopped early")


async def test_a_key_that_cannot_work_stays_and_says_why(probe_action):
    def refuse(_target):
        raise Unavailable("no model configured")

    probe_action(refuse)
    add(*session("local", 10), *session("remote", 500, origin="otlp"))
    async with driving() as monitor:
        await monitor.until("remote")
        await monitor.press("p")
        await monitor.until("Probe unavailable: no model configured")
        await monitor.press("end", "p")
        await monitor.until("seen only through telemetry")
        assert "p probe" in monitor.screen()
    async with driving(Monitor.start(read_only=True)) as monitor:
        await monitor.press("c")
        await monitor.until("Compact unavailable: the monitor is read-only")


@given(st.lists(st.none() | st.integers(0, 10**6), max_size=90), st.integers(1, 60), st.integers(1, 12))
def test_charts_draw_no_one_and_equal_points(values, width, height):
    stacked = [[value or 0, 1] for value in values]
    for chart in (
        plots.bars(values, (10**6, "1M"), ("a", "b"), {}, width, height),
        plots.stacks(stacked, [("x", ""), ("y", "")], ("a", "b"), {}, width, height),
    ):
        drawn = chart.split()
        assert len(drawn) == max(height, 3)
        assert max(line.cell_len for line in drawn[:-1]) <= max(width, 7)
