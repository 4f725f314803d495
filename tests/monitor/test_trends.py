"""Trends in a running collector: alerts, metrics, retention, shards, and the status line."""

import json
import time

import httpx
import pytest

from driftscope.audit.incidents.log import act, incidents
from driftscope.audit.trends.standing import CURVES, ModelCurve, standing_of
from driftscope.core.settings import Thresholds
from driftscope.core.store import Store
from driftscope.monitor.collector.retention import RetentionJob
from driftscope.monitor.collector.traffic import MOST_COHORTS, Traffic, TrafficMetrics
from driftscope.monitor.collector.trends import TrendJob
from driftscope.monitor.jobs import JobContext
from driftscope.monitor.summaries.refresh import Refresher
from driftscope.monitor.views.status_line import status_line
from tests.audit.trends.cases import DAY, days_ago, events, spans
from tests.otel.serving import Serve, sink, until
from tests.releases.homes import RELEASES, restore


def summarise(store):
    while store.sums.behind():
        Refresher(store).refresh(Thresholds(), 60)


def look(store, new_events):
    store.add(new_events)
    summarise(store)
    TrendJob(JobContext(store)).look()
    return incidents([store])


def test_a_halved_build_sent_over_otlp_reaches_a_webhook_with_the_build_named(configure):
    start = time.time() - 1500
    with sink() as hook:
        routes = {"usual": "", "pager": 'severity = "critical"', "cohorts": 'kinds = ["cohort"]'}
        configure(
            "".join(f'[[alerts.route]]\nto = "{hook.url}/{name}"\n{more}\n' for name, more in routes.items())
        )
        with Serve() as serve:
            for build, level, offset in ("1.4.0", 1, 0), ("1.5.0", 0.5, 700):
                resource = {"service.name": "helpdesk", "service.version": build}
                assert serve.send(spans(100, build, start + offset, level), resource).status_code == 200
            until(lambda: hook.bodies("/cohorts") and hook.bodies("/usual"), "the alert")
            line = 'driftscope_traffic_calls{service="helpdesk",build="1.5.0",model="m-1"} 300'
            until(lambda: line in httpx.get(f"{serve.url}/metrics").text, "the metrics")
    (alert,) = map(json.loads, hook.bodies("/cohorts"))
    assert (alert["kind"], alert["agent"], alert["build"]) == ("cohort", "helpdesk", "1.5.0")
    assert "suggest" in alert["title"] and "build 1.5.0" in alert["title"]
    assert "roll back to 1.4.0" in alert["next_step"]
    assert hook.bodies("/pager") == []


def test_a_fall_is_one_incident_which_a_rollback_resolves():
    start = days_ago(1)
    with Store.open() as store:
        assert look(store, events(80, "old", start, build="1")) == []
        (opened,) = look(store, events(50, "new", start + 5000, 0.4, build="2"))
        act(store, opened.id, "acknowledged")
        (followed,) = look(store, events(30, "more", start + 8000, 0.4, build="2"))
        assert (followed.id, followed.state, followed.samples) == (opened.id, "acknowledged", 160)
        (ended,) = look(store, events(80, "back", start + 10000, build="1"))
        assert (ended.id, ended.state) == (opened.id, "resolved")


def test_an_old_change_in_history_read_for_the_first_time_is_no_incident():
    start = days_ago(40)
    with Store.open() as store:
        assert look(store, events(50, "old", start) + events(50, "new", start + 5000, 0.3)) == []


def test_trends_outlive_retention_until_their_own_limit_or_a_prune_that_asks(cli, monkeypatch):
    start = days_ago(100)
    with Store.open() as store:
        store.add(events(40, "old", start, build="1") + events(40, "new", start + 5000, 0.3, build="2"))
        store.add(events(5, "ancient", start - 600 * DAY))
        before = cli("trends", "--json", "--since", "365d")
        later = time.time() + 91 * DAY
        monkeypatch.setattr(time, "time", lambda: later)
        RetentionJob(JobContext(store)).tick()
        assert store.session_ids() == []
    assert before[0] == 1 and cli("trends", "--json") == before
    assert cli("prune", "--trends", "--yes")[0] == 0
    assert json.loads(cli("trends", "--json")[1])["sessions"] == 0


def test_shards_add_up_and_a_session_in_two_counts_once(cli, tmp_path):
    old = events(40, "old", 1_790_000_000, build="1")
    new = events(40, "new", 1_790_005_000, 0.4, build="2")
    for name, held in {"a": old, "b": new + old[:70], "whole": old + new}.items():
        with Store.open(tmp_path / name / "store.db") as store:
            store.add(held)
    shards = cli("trends", "--json", "--store", tmp_path / "a", "--store", tmp_path / "b")
    assert shards == cli("trends", "--json", "--store", tmp_path / "whole")
    report = json.loads(shards[1])
    assert (shards[0], report["sessions"], report["changes"][0]["with"]) == (1, 80, ["build"])


@pytest.mark.parametrize("flags", [["--read-only"], []])
def test_a_store_of_release_1_has_trends(cli, home, flags):
    restore(RELEASES[0], home)
    code, out, _ = cli("trends", "--json", *flags)
    listed = json.loads(cli("sessions", "--json")[1])["sessions"]
    assert code == 0
    assert json.loads(out)["sessions"] == sum(bool(session["model"]) for session in listed) > 0


def test_traffic_labels_are_bounded_and_a_retired_build_gives_up_its_place():
    def calls_by_build(builds):
        traffic = [
            Traffic((("service", "s"), ("build", build), ("model", "m")), 4, 3, 90) for build in builds
        ]
        (metric,) = (each for each in metrics.metrics(traffic) if each.name.endswith(".calls"))
        return {labels[1][1]: value for labels, value in metric.points.items()}

    metrics = TrafficMetrics()
    many = calls_by_build(map(str, range(500)))
    assert (len(many), sum(many.values())) == (MOST_COHORTS + 1, 2000)
    assert calls_by_build(["499"]) == {"499": 4}


def test_the_status_line_says_where_a_session_stands_and_what_a_compaction_saves():
    with Store.open() as store:
        look(store, events(25, "long", time.time() - 3000, calls=40, context_ratio=0.4))
        assert store.documents.get(CURVES)["m"].verdict == "falls"
    line = status_line(b'{"session_id": "long-3"}')
    assert "at this size it thinks ~0." in line and "consider compacting: saves up to" in line


@pytest.mark.parametrize(
    ("verdict", "from_the_start", "context", "advised"),
    [
        ("falls", True, 120_000, True),
        ("falls", False, 120_000, False),
        ("falls", True, 40_000, False),
        ("unknown", True, 120_000, False),
    ],
)
def test_a_compaction_is_advised_only_where_the_fall_holds_from_the_start(
    verdict, from_the_start, context, advised
):
    curve = ModelCurve(
        verdict=verdict,
        measure="thinking",
        ratio=0.5,
        sessions=50,
        falls_from_the_start=from_the_start,
        usual_range=(20_000, 150_000),
        compacted_tokens=30_000,
    )
    standing = standing_of(curve, context)
    assert (standing.advises_compaction, standing.saving) == (advised, context - 30_000)
