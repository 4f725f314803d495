import pytest

from driftscope.core.store import Store
from driftscope.monitor import refresh
from driftscope.monitor.jobs import JobContext
from driftscope.monitor.refresh import Refresher
from driftscope.monitor.rows import RowFeed
from tests.events import call, finding, prompt


@pytest.fixture
def working():
    """A turn under way, whose reasoning began to loop after it was last analysed."""
    store = Store.open()
    refresher = Refresher(store)
    store.add([prompt(1), call(1, stop="tool")])
    refresher.refresh(60)
    store.add([call(n, stop="tool", repetition=0.9, visibility="full") for n in (2, 3, 4)])
    refresher.refresh(60)
    return store, refresher


def shown(store):
    [row] = RowFeed(store).changed()
    return row.calls, row.state


def test_counts_follow_each_step_and_findings_follow_soon(working, monkeypatch):
    store, refresher = working
    feed = RowFeed(store)
    feed.changed()
    assert refresher.refresh(60) and feed.changed() == []
    assert shown(store) == (4, "too_few")
    monkeypatch.setattr(refresh, "_ANALYSIS_SECONDS", 0)
    refresher.refresh(60)
    assert shown(store) == (4, "suspect")


def test_a_busy_session_does_not_starve_an_old_one(monkeypatch):
    monkeypatch.setattr(refresh, "_SLICE_SECONDS", 0)
    store = Store.open()
    job = refresh.SummaryJob(JobContext(store))
    store.add([call(1, "old"), call(2, "older", time=0)])
    for n in (10, 11):
        store.add([call(n, "busy")])
        job.tick()
    assert {row.id for row in RowFeed(store).changed()} == {"busy", "old", "older"}


def test_the_next_process_finishes_a_row(working):
    store, _ = working
    Refresher(store).refresh(60)
    assert shown(store) == (4, "suspect")


@pytest.mark.parametrize("event", [call(5, stop="end"), finding(5), prompt(6)])
def test_anything_but_a_tool_step_is_analysed_at_once(working, event):
    store, refresher = working
    store.add([event])
    refresher.refresh(60)
    assert shown(store)[1] == "suspect"
