import time

import openai
import pytest

from driftscope import otel
from driftscope.core.control import Charge
from driftscope.core.records import Call, Presence, Prompt, SessionInfo
from driftscope.core.store import Store
from driftscope.monitor.actions import targets
from driftscope.monitor.automation.probe_job import ScheduleJob
from driftscope.monitor.in_app import ScheduledProbes
from driftscope.monitor.jobs import JobContext
from driftscope.monitor.summaries.job import SummaryJob
from driftscope.monitor.summaries.rows import COLLECTOR_STATUS, CollectorStatus
from driftscope.probes.schedule import DailyMeter, Position, Schedule, claim_if_due
from tests.probes.fakes import Fake, drop_in_context
from tests.rig.model import ScriptedModel, Thinker
from tests.rig.tmux import wait_for


@pytest.mark.parametrize(
    ("schedule", "positions", "due"),
    [
        (Schedule(every_turns=3), [(n, 0, False) for n in range(1, 8)], [2, 5]),
        (Schedule(every_tokens=100), [(1, n, False) for n in (50, 120, 200, 30, 129, 130)], [1, 5]),
        (Schedule(on_suspect=True), [(1, 0, bool(n)) for n in (0, 1, 1, 0, 1)], [1, 4]),
        (Schedule(), [(99, 10**6, True)], []),
    ],
)
def test_when_a_session_is_due(store, schedule, positions, due):
    assert [n for n, now in enumerate(positions) if claim_if_due(store, schedule, "s", Position(*now))] == due


def test_the_daily_budget_holds_across_restarts_and_returns_the_next_day(store, monkeypatch):
    schedule = Schedule(daily_calls=10, daily_dollars=1)
    first = DailyMeter(store, schedule)
    assert first.reserve(0.1)
    first.settle(0.1, Charge("m", 1, 1, 0.5))
    assert first.reserve(0.4)  # The process dies with this call in flight.
    with Store.open() as again:
        assert not DailyMeter(again, schedule).reserve(0.2)
        monkeypatch.setattr(time, "strftime", lambda _: "2999-01-01")
        assert DailyMeter(again, schedule).reserve(0.2)


@pytest.fixture
def collector(store, monkeypatch):
    """Adds a turn to a running session and to an ended one, and lets a newly started job look at them."""
    subject, context, clock = Fake(drop_in_context(0.5)), JobContext(store), iter(range(1, 99))
    monkeypatch.setattr(targets, "live_subject", lambda session, settings: subject)
    status = CollectorStatus(time=time.time(), pid=1, running={"s1": Presence()}, problems={})
    store.documents.put_only(COLLECTOR_STATUS, status)

    def turn():
        n = next(clock)
        for name in ("s1", "ended"):
            info = SessionInfo(session=name, id=name, time=0, origin="transcript")
            store.add(
                [
                    info,
                    Prompt(session=name, id=f"{name}p{n}", time=n),
                    Call(session=name, id=f"{name}{n}", time=n),
                ]
            )
        SummaryJob(context).tick()
        ScheduleJob(context).tick()
        return [len(store.session(name).probe_results) for name in ("s1", "ended")]

    return turn, subject, context.problems


def test_nothing_runs_unless_opted_in(collector):
    turn, subject, _ = collector
    assert ([turn() for _ in range(3)][-1], subject.asked) == ([0, 0], [])


def test_the_job_probes_running_sessions_until_the_budget_is_spent(collector, settings):
    settings("[schedule]", "every_turns = 2", "daily_calls = 100")
    turn, subject, problems = collector
    assert [turn() for _ in range(6)] == [[0, 0], [1, 0], [1, 0], [2, 0], [2, 0], [2, 0]]
    assert len(subject.asked) == 100
    assert "budget is spent" in problems["schedule/budget"]


def test_an_app_probes_itself_and_exports_the_verdict(settings):
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    from driftscope.otel.verdicts import verdict_shape

    spans, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    otel.instrument(tracer_provider=provider)
    scheduled = ScheduledProbes(Schedule(every_turns=2), domain="math")
    try:
        with ScriptedModel(Thinker(long_context=2000)) as model, otel.session("app-1"), Store.open() as store:
            client, messages = openai.OpenAI(base_url=model.openai_url, api_key="dummy"), []
            for _ in range(2):
                messages.append({"role": "user", "content": "Read this. " * 500})
                reply = client.chat.completions.create(model="m", messages=messages)
                messages.append({"role": "assistant", "content": reply.choices[0].message.content})
            result = wait_for(lambda: (s := store.session("app-1")) and s.probe_results, "a verdict")[0]
            name = verdict_shape(result).name
            wait_for(
                lambda: otel.flush() and name in [span.name for span in spans.get_finished_spans()], name
            )
    finally:
        scheduled.stop()
        otel.uninstrument()
    assert result.length.verdict == "drift"
    assert sum(span.name.startswith("chat") for span in spans.get_finished_spans()) == 2
