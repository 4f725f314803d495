import time

from driftscope.core.records import (
    Call,
    Command,
    Measurement,
    Mitigation,
    ProbeResult,
    Prompt,
    SessionInfo,
    ToolUse,
)
from driftscope.core.settings import Thresholds
from driftscope.core.store import Store
from driftscope.monitor.collector.metrics import MOST_GROUPS, Dashboard
from driftscope.monitor.summaries.refresh import Refresher
from driftscope.otel.export.metrics import as_prometheus


def session(id, agent, age=60):
    then = time.time() - age
    return [
        SessionInfo(session=id, id=id, time=then, agent=agent),
        Prompt(session=id, id=id, time=then),
        Call(session=id, id=id, time=then, model="m", input_tokens=5000),
    ]


def measured(events):
    with Store.open() as store:
        store.add(events)
        Refresher(store).refresh(Thresholds(), 60)
        return Dashboard(store).metrics()


def test_signals_of_active_sessions_leave_out_what_is_unknown():
    now, length = time.time(), Measurement(verdict="drift", ratio=0.6, samples=12)
    probed = [
        ProbeResult(session="a", id="p", time=now, length=length, accuracy=(0.9, 0.8)),
        Mitigation(session="a", id="m", time=now, tier=2, action="compaction", outcome="no_gain"),
    ]
    text = as_prometheus(
        measured([*session("a", "x"), *probed, *session("b", 'y"\\'), *session("c", "old", 9999)])
    )
    for line in (
        'driftscope_probe_length_ratio{agent="x",model="m"} 0.6',
        'driftscope_probe_accuracy_ratio{agent="x",model="m"} 0.8',
        'driftscope_mitigated_turns{agent="x",model="m"} 1',
        'driftscope_sessions{agent="x",model="m",state="drift"} 1',
        'driftscope_context_tokens{agent="y\\"\\\\",model="m"} 5000',
    ):
        assert line in text.splitlines()
    assert "old" not in text and "driftscope_probe_depth{" not in text
    assert text.count("driftscope_probe_length_ratio{") == 1


def test_a_probed_session_is_loaded_again_for_a_new_verdict_but_not_for_more_work(monkeypatch):
    now = time.time()

    def probe(id, ratio):
        return ProbeResult(session="a", id=id, time=now, length=Measurement(verdict="drift", ratio=ratio))

    with Store.open() as store, Store.open() as dashboards_store:
        loads = []
        load = dashboards_store.session
        monkeypatch.setattr(dashboards_store, "session", lambda id: loads.append(id) or load(id))
        dashboard = Dashboard(dashboards_store)

        def after(*events):
            store.add(list(events))
            Refresher(store).refresh(Thresholds(), 60)
            values = {metric.name: list(metric.points.values()) for metric in dashboard.metrics()}
            names = ("probe.length_ratio", "mitigated_turns", "context.tokens")
            return *(values[f"driftscope.{name}"][0] for name in names), len(loads)

        assert after(*session("a", "x"), probe("p1", 0.6)) == (0.6, 0, 5000, 1)
        assert after(Call(session="a", id="c", time=now, model="m", input_tokens=7000)) == (0.6, 0, 7000, 1)
        assert after(probe("p2", 0.5)) == (0.5, 0, 7000, 2)
        tried = Mitigation(session="a", id="m", time=now, tier=2, action="compaction", outcome="no_gain")
        assert after(tried) == (0.5, 1, 7000, 3)


def test_the_share_that_thinks_is_a_gauge_only_where_it_is_known():
    then = time.time() - 30
    calls = [
        Call(session="a", id=f"c{n}", time=then + n, model="m", reasoning_tokens=tokens, basis="reported")
        for n, tokens in enumerate((0, 80, 0, 0))
    ]
    text = as_prometheus(measured([*session("a", "x"), *calls, *session("b", "y")]))
    assert 'driftscope_call_thinking_share{agent="x",model="m"} 0.25' in text.splitlines()
    assert 'driftscope_call_thought_tokens{agent="x",model="m"} 80' in text
    assert text.count("driftscope_call_thinking_share{") == 1


def test_compliance_is_exported_where_duties_fell_due():
    then = time.time() - 30

    def turn(n, *commands):
        use = {"session": "a", "status": "ok"}
        return [
            Prompt(session="a", id=f"p{n}", time=then + n),
            ToolUse(id=f"e{n}", time=then + n + 0.1, edited=("a.py",), **use),
            ToolUse(id=f"r{n}", time=then + n + 0.2, commands=commands, **use),
            Call(session="a", id=f"c{n}", time=then + n + 0.3, model="m", stop="end"),
        ]

    tested = Command("pytest", ok=True)
    events = [*session("a", "x"), *session("b", "y"), *turn(1, tested), *turn(2), *turn(3, tested)]
    lines = [
        line for line in as_prometheus(measured(events)).splitlines() if line.startswith("driftscope_dut")
    ]
    assert lines == [
        'driftscope_duties_met{agent="x",model="m"} 2',
        'driftscope_duties_settled{agent="x",model="m"} 3',
    ]


def test_cardinality_is_bounded_and_no_session_is_left_out():
    metrics = measured([event for n in range(200) for event in session(f"s{n}", f"agent {n}")])
    assert max(len(metric.points) for metric in metrics) == MOST_GROUPS + 1
    assert sum(metrics[0].points.values()) == 200
