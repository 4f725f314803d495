"""Pooled probes: one a session, from the job that asks them to the sentence in `trends`."""

import json
import time

import pytest

from driftscope.core.records import Call, Presence, SessionInfo
from driftscope.core.settings import Thresholds
from driftscope.monitor.actions import targets
from driftscope.monitor.automation.pool_job import PoolJob
from driftscope.monitor.jobs import JobContext
from driftscope.monitor.summaries.job import SummaryJob
from driftscope.monitor.summaries.rows import COLLECTOR_STATUS, CollectorStatus
from driftscope.probes import pool
from tests.audit.trends.cases import days_ago, events
from tests.probes.fakes import Fake, drop_in_context


def pooled(run_on, store, ratio, sessions=24):
    run_on(Fake(model="m")).baseline()
    for number in range(sessions):
        pool.add_one(run_on(Fake(ratio, seed=number + 1, model="m", session=f"s{number}")))
    return pool.results([store], Thresholds())["m"][0]


def test_probes_from_many_sessions_confirm_a_models_curve(run_on, store, cli):
    found = pooled(run_on, store, drop_in_context(0.5), sessions=12)
    assert (found.length.verdict, found.sessions) == ("drift", 12)
    store.add(events(12, "history", days_ago(9), calls=24, context_ratio=0.5))
    assert "Probes in 12 sessions of ~6.4k tokens confirm a fall" in " ".join(cli("trends")[1].split())
    assert json.loads(cli("trends", "--json")[1])["curves"][0]["probes"][0]["sessions"] == 12


@pytest.mark.parametrize("everywhere", [1, 0.5])
def test_a_sound_model_or_a_changed_one_is_no_fall_with_context(run_on, store, everywhere):
    found = pooled(run_on, store, lambda kept, question: everywhere)
    assert found.length.verdict != "drift"
    assert (found.controls.verdict == "drift") == (everywhere < 1)


@pytest.mark.parametrize(("opted_in", "expected"), [(True, [0, 1, 1, 2]), (False, [0, 0, 0, 0])])
def test_a_running_session_is_asked_once_and_again_at_twice_the_size(
    store, settings, monkeypatch, opted_in, expected
):
    settings("[schedule]", f"pooled = {str(opted_in).lower()}")
    subject = Fake()
    monkeypatch.setattr(targets, "live_subject", lambda session, settings: subject)
    context = JobContext(store)
    status = CollectorStatus(time=time.time(), pid=1, running={"s1": Presence()}, problems={})
    store.documents.put_only(COLLECTOR_STATUS, status)
    store.add([SessionInfo(session="s1", id="s1", time=time.time(), origin="transcript")])
    asked = []
    for size in (10_000, 45_000, 70_000, 95_000):
        store.add([Call(session="s1", id=f"c{size}", time=time.time(), input_tokens=size)])
        SummaryJob(context).tick()
        PoolJob(context).tick()
        asked.append(len(subject.in_context()))
    assert (asked, context.problems) == (expected, {})
