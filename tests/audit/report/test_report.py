import argparse
import json
import re
import shlex
import time
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from driftscope.audit.incidents.review import Reviewer
from driftscope.cli.registry import load
from driftscope.core.markdown import plain_with_code
from driftscope.core.records import (
    Call,
    Command,
    Compaction,
    Finding,
    Measurement,
    Mitigation,
    ProbeResult,
    SessionInfo,
    ToolUse,
)
from driftscope.core.settings import Settings
from driftscope.core.store import Store
from driftscope.monitor.demo.player import history
from tests.audit.incidents.cases import measured, probe, treated, turns
from tests.audit.probing import drifting_chat, measure
from tests.events import write_claude
from tests.otel.wire import T0
from tests.rig.browser import rendered

SECTIONS = [
    "Drift Surface",
    "Probe Set",
    "Instrumentation",
    "Mitigation Pipeline",
    "Differential Diagnosis",
    "Gating Policy",
    "Main Risk",
]
HOSTILE = '</svg><script>alert(1)</script> | [x](https://example.com) ![i](x) `c` *b* \x1b[2J\n## 8. More "'


def stored(*events):
    with Store.open() as store:
        store.add(events)


def call(time, tokens=1000, **more):
    return Call(session="s", id=f"c{time}", time=time, input_tokens=tokens, **more)


def report(cli, target="s"):
    code, out, error = cli("audit", target, "--json")
    assert code == 0, error
    return json.loads(out)


def blocks(found, kind, section=None):
    return [
        b
        for s in found["sections"]
        if section in (None, s["number"])
        for b in s["blocks"]
        if b["type"] == kind
    ]


def rows(found, title):
    return next(table["rows"] for table in blocks(found, "table") if table["title"].startswith(title))


def tags(html):
    seen = []

    class Parser(HTMLParser):
        def handle_starttag(self, tag, attributes):
            seen.append((tag, dict(attributes)))

    Parser().feed(html)
    return seen


def test_an_unmeasured_session_says_so_with_commands_that_exist_and_leaves_no_store(cli, tmp_path, home):
    chat = drifting_chat(tmp_path)
    found = report(cli, chat)
    assert [section["title"] for section in found["sections"]] == SECTIONS
    assert (found["verdict"], found["diagnosis"], found["main_risk"]) == (None, None, "easy_task_averages")
    commands = [shlex.split(missing["command"]) for missing in blocks(found, "missing")]
    assert {"baseline", "probe", "diagnose", "mitigate", "influence"} <= {command[1] for command in commands}
    for _, name, *arguments in commands:
        parser = argparse.ArgumentParser()
        load(name).configure(parser)
        parser.parse_args(arguments)
    assert re.findall(r"^## \d\. (.*)", cli("audit", chat)[1], re.MULTILINE) == SECTIONS
    assert not (home / "driftscope" / "store.db").exists()


def test_a_measured_session_reports_what_was_measured(cli, tmp_path, configure):
    configure('[probes]\nseed = 1\n[schedule]\nevery_turns = 9\n[[alerts.route]]\nto = "slack://key123"')
    chat = drifting_chat(tmp_path)
    probed = measure(cli, "probe", chat)
    found = report(cli, chat)
    [run] = rows(found, "Probe runs")
    assert (found["verdict"], run["ratio"], run["samples"]) == ("drift", probed["ratio"], probed["samples"])
    baseline = rows(found, "Clean baseline")
    assert len(baseline) >= 5 and all(450 < row["median"] < 750 for row in baseline)
    assert found["main_risk"] == "probes_too_narrow"
    assert "every 9 turns" in json.dumps(found) and "key123" not in json.dumps(found)
    measure(cli, "diagnose", chat)
    found = report(cli, chat)
    assert [row["diagnosis"] for row in rows(found, "Indicators") if row["chosen"]] == ["context drift"]


@pytest.mark.parametrize(("tokens", "risk"), [(250, "probes_too_easy"), (600, "probes_leaked")])
def test_the_main_risk_follows_from_the_baseline(cli, tmp_path, tokens, risk):
    probes = (f'[[probe]]\nid = "p{n}"\nprompt = "Puzzle {n}"\nanswer = "42"\n' for n in range(6))
    (tmp_path / "own.toml").write_text('domain = "math"\n' + "".join(probes))
    measure(cli, "probe", chat := drifting_chat(tmp_path), "--probes", tmp_path / "own.toml", tokens=tokens)
    assert report(cli, chat)["main_risk"] == risk


@pytest.mark.parametrize(
    ("later", "risk"),
    [
        ([], "probes_too_narrow"),
        ([treated("s", T0 + 9, 3, after=measured(1.0, "steady"))], "lossy_brief"),
        ([Compaction(session="s", id="k", time=T0 + 9)], "easy_task_averages"),
        ([*turns("s", T0 + 8), call(T0 + 9, 5000)], "easy_task_averages"),
    ],
)
def test_the_main_risk_follows_from_what_happened_since_the_probes(cli, later, risk):
    stored(*turns("s", T0), call(T0), probe("s", T0 + 1, context_tokens=1000), *later)
    assert report(cli)["main_risk"] == risk


def test_discipline_and_influence_go_under_the_diagnosis_and_unknown_is_not_zero(cli, tmp_path):
    rule = '[[obligation]]\nid = "changelog"\nwhen.edits = "src/**"\nthen.edits = "CHANGELOG.md"'
    (tmp_path / ".driftscope.toml").write_text(rule)
    stored(
        SessionInfo(session="s", id="s", time=T0, cwd=str(tmp_path), origin="transcript"),
        *turns("s", T0, T0 + 9),
        ToolUse(session="s", id="t", time=T0 + 1, kind="edit", status="ok", edited=("src/a.txt",)),
        call(T0 + 2),
        Finding(session="s", id="f", time=T0, kind="influence", severity="warning", statement="It moved"),
    )
    found = report(cli)
    assert {"obligation": "changelog", "due": 1, "met": 0, "missed_turns": "1"} in rows(found, "Discipline")
    assert any("It moved" in items["title"] for items in blocks(found, "items", 5))
    assert rows(found, "Sources")[0]["peak_tokens"] is None


def test_it_opens_with_the_incident_and_the_work_and_advises_nothing_that_cannot_run(cli):
    tests = Command("pytest", ok=False)
    stored(
        SessionInfo(session="s", id="s", time=T0, agent="helpdesk", origin="otlp"),
        *turns("s", T0),
        call(T0 + 1, output_tokens=2, output_partial=True),
        ToolUse(
            session="s", id="r", time=T0 + 2, name="Bash", kind="run", status="failed", commands=(tests,)
        ),
        ToolUse(session="s", id="e", time=T0 + 3, name="Edit", kind="edit", status="ok", edited=("a.py",)),
        probe("s", T0 + 4),
    )
    with Store.open() as store:
        Reviewer(store).review(T0 + 3600, Settings())
    markdown = cli("audit", "s")[1]
    opening = markdown.partition("## 1.")[0]
    assert re.search(r"Needs a decision\W+Incident inc-\w+ is open", opening)
    assert "Edited 1 file: a.py" in opening and "out: at least 2;" in opening
    assert "in turn 1, failed, and code was edited after it" in opening
    assert "seen only through telemetry" in opening
    assert "Run `" not in markdown and "```" not in markdown
    assert "Incident inc-" in cli("audit", "s", "--format", "html")[1].partition("<nav>")[0]


def test_a_session_that_can_be_asked_gets_the_commands(cli, home, monkeypatch):
    path = write_claude(home, "one", [1])
    assert "is not on the PATH" in cli("audit", path)[1]
    (program := home / "claude").touch(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    assert f"Run `driftscope probe {path}`" in cli("audit", path)[1]


def test_the_background_is_on_request_in_markdown_and_always_in_the_other_formats(cli):
    stored(*turns("s", T0), call(T0))
    assert "Checkpoint format" not in cli("audit", "s")[1]
    for options in (["--full"], ["--json"], ["--format", "html"]):
        assert "Checkpoint format" in cli("audit", "s", *options)[1]


@given(st.lists(st.sampled_from(["`", "``", "\\", " ", "a", "<b>", "*x*", "[x](y)", "|", "!"]), max_size=12))
def test_a_kept_code_span_lets_no_markup_through(pieces):
    html = MarkdownIt("gfm-like").render(plain_with_code("".join(pieces)))
    assert {tag for tag, _ in tags(html)} <= {"p", "code"}


def test_session_text_stays_text(cli):
    stored(
        SessionInfo(session="s", id="s", time=T0, agent=HOSTILE, build=HOSTILE),
        call(T0, model=HOSTILE),
        Finding(
            session="s", id="f", time=T0, kind="x", severity="warning", statement=HOSTILE, evidence=(HOSTILE,)
        ),
        treated("s", T0, 3, successor=HOSTILE),
        probe("s", T0 + 1),
    )
    markdown, page = cli("audit", "s", "--full")[1], cli("audit", "s", "--format", "html")[1]
    for html in MarkdownIt("gfm-like").render(markdown), page:
        found = tags(html)
        assert "alert(1)" in html and "\x1b" not in html and sum(tag == "h2" for tag, _ in found) == 7
        assert not [tag for tag, _ in found if tag in ("script", "img", "em", "link")]
        assert all(attributes["href"].startswith("#") for tag, attributes in found if tag == "a")


@pytest.mark.parametrize("count", [0, 1, 5000])
@pytest.mark.parametrize("reasoning", [0, 7])
def test_plots_take_no_points_one_or_many_equal_ones(cli, tmp_path, count, reasoning):
    stored(
        *turns("s", T0), *(call(T0 + n, reasoning_tokens=reasoning, basis="reported") for n in range(count))
    )
    assert cli("audit", "s", "-o", page := tmp_path / "Report.HTML")[0] == 0
    assert page.read_text().count("<svg") == (2 if count else 0) and page.stat().st_size < 200_000


def test_the_report_never_overwrites_its_session(cli, tmp_path):
    before = (chat := drifting_chat(tmp_path)).read_bytes()
    assert cli("audit", chat, "-o", chat)[0] == 2 and chat.read_bytes() == before


@pytest.mark.outside
@pytest.mark.parametrize("width", [420, 1200])
def test_the_page_in_chromium(cli, tmp_path, width):
    simulations, _, events = history(time.time())
    id = next(iter(simulations))
    stored(*events, probe(id, time.time()))
    cli("audit", id, "-o", tmp_path / "report.html")
    seen = rendered(tmp_path / "report.html", width)
    assert (seen["headings"], seen["overflow"], seen["fetched"]) == (SECTIONS, 0, 0)
    assert len(seen["shapes"]) == 3 and all(seen["shapes"]) and "Simulated" in seen["banner"]


def test_a_remedy_is_judged_by_the_probes_on_either_side_of_it(cli):
    def probed(time, verdict, ratio):
        length = Measurement(verdict=verdict, ratio=ratio, interval=(ratio - 0.1, ratio + 0.1), samples=8)
        return ProbeResult(session="s", id=f"p{time}", time=time, length=length)

    remedy = Mitigation(session="s", id="m", time=30, tier=2, action="compaction", outcome="applied")
    later = Compaction(session="s", id="later", time=90)
    stored(SessionInfo(session="s", id="s", time=0, origin="shim"), call(1), remedy, later)
    stored(probed(10, "steady", 0.97), probed(20, "drift", 0.43), probed(99, "drift", 0.55))
    assert "The effect of any tier" in cli("audit", "s")[1]
    stored(probed(40, "steady", 1.02))
    page = cli("audit", "s")[1]
    (row,) = [line for line in page.splitlines() if "| applied |" in line]
    assert re.findall(r"\d+%", row) == ["57%", "2%"]
    assert "The effect of any tier" not in page
