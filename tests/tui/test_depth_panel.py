"""Depth is drawn only for a model's own reasoning."""

import pytest

from driftscope.core.records import Call, Depth
from driftscope.core.session import fold
from driftscope.core.settings import Settings
from driftscope.monitor.views.detail import detail_of
from driftscope.tui.panels.reasoning import depth


@pytest.mark.parametrize(("visibility", "shown"), [("full", "self-checks"), ("summary", "progress notes")])
def test_summaries_and_progress_notes_get_no_depth(visibility, shown):
    thought = {
        "reasoning_tokens": 300,
        "basis": "reported",
        "depth": Depth(1, 2, 1, 1),
        "visibility": visibility,
    }
    calls = [Call(session="s", id=f"c{n}", time=n, origin="shim", **thought) for n in range(4)]
    text = depth(detail_of(fold(calls)["s"], Settings().thresholds), 80, 5).plain
    assert shown in text
    assert ("a call" in text) == (visibility == "full")
