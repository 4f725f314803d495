"""Records that wait for a monitor."""

import pytest

from driftscope.core.records import Call
from driftscope.otel.shim import outbox
from driftscope.otel.shim.monitor_link import Item


class Link:
    def __init__(self, state):
        self.state = state
        self.taken = []

    def find(self):
        return self.state != "absent"

    def send(self, items):
        if self.state == "refusing":
            raise ConnectionError
        self.taken += items


@pytest.mark.parametrize("state", ["absent", "refusing"])
def test_a_late_monitor_gets_the_latest_records_whole_and_in_order(monkeypatch, state):
    monkeypatch.setattr(outbox, "MOST_WAITING", 8)
    monkeypatch.setattr(outbox, "_BATCH", 3)
    items = [Item(Call(session="s\ud800", id=str(n), time=n), {"a": n}, n, (2**127, n)) for n in range(12)]
    link = Link(state)
    box = outbox.Outbox(link)
    for start in (0, 4, 8):
        for item in items[start : start + 4]:
            box.put(item)
        assert box.flush(lambda: None, 30)
    link.state = "taking"
    assert box.flush(lambda: None, 30, stop=True)
    assert link.taken == items[4:]
