"""Trends as a command, a page and a screen."""

import json
import time

import pytest

from driftscope.core.store import Store
from tests.audit.trends.cases import DAY, days_ago, events
from tests.events import info, turns
from tests.rig.browser import rendered
from tests.tui.driving import driving

PRIVATE = {"agent": "secret-service", "cwd": "/home/secret-project"}


@pytest.fixture
def halved():
    start = days_ago(9)
    made = {"calls": 24, "context_ratio": 0.4} | PRIVATE
    with Store.open() as store:
        store.add(events(25, "secret-old", start, build="secret-1", **made))
        store.add(events(25, "secret-new", start + DAY, 0.4, build="secret-2", **made))


def test_the_command_has_the_promised_fields_and_exit_codes(cli, halved):
    code, out, _ = cli("trends", "--json")
    (curve,) = json.loads(out)["curves"]
    (change,) = json.loads(out)["changes"]
    assert (code, curve["model"], curve["sessions"], curve["verdict"]) == (1, "m", 50, "falls")
    assert curve["thinking"]["interval"][0] < curve["thinking"]["ratio"] < 0.6 < curve["share"]["ratio"]
    assert (change["agent"], change["with"], change["ratio"] < 0.6) == ("secret-service", ["build"], True)
    assert "50 sessions suggest" in cli("trends")[1]
    pairs = (("secret-1", "secret-2"), ("secret-2", "secret-1"), ("secret-1", "next"), ("typo", "secret-2"))
    codes = [cli("trends", "--compare", f"build={old}", f"build={new}")[0] for old, new in pairs]
    assert codes == [1, 0, 3, 2]


def test_the_page_holds_no_name_that_the_user_chose(cli, halved, tmp_path):
    cli("trends", "-o", tmp_path / "trends.html")
    page = (tmp_path / "trends.html").read_text()
    assert "build #2" in page
    assert [word for word in ("secret", "<script", "http:", "https:") if word in page] == []


@pytest.mark.outside
@pytest.mark.parametrize("width", [420, 1200])
def test_the_page_in_chromium(cli, halved, tmp_path, width):
    cli("trends", "-o", tmp_path / "trends.html")
    seen = rendered(tmp_path / "trends.html", width)
    assert (seen["headings"], seen["overflow"], seen["fetched"]) == (["Summary", "m", "Method"], 0, 0)
    assert len(seen["shapes"]) == 3 and all(seen["shapes"])


async def test_a_first_run_with_nothing_live_opens_on_trends_and_the_next_does_not(halved):
    async with driving() as monitor:
        await monitor.until("50 sessions suggest")
        assert ["by context" in monitor.screen(), "over time" in monitor.screen()] == [True, True]
    async with driving() as monitor:
        await monitor.until("0 running, 50 ended")
        assert not monitor.app.services.monitor.is_first_run
        await monitor.press("T")
        await monitor.until("50 sessions suggest")


async def test_a_first_run_with_a_live_session_stays_on_the_list(halved):
    with Store.open() as store:
        store.add([info("live", time.time()), *turns([300], "live", time.time() - 5)])
    async with driving() as monitor:
        await monitor.until(lambda: monitor.app.services.snapshot.has_trends)
        await monitor.until("1 running, 50 ended")
