import json
import subprocess
import time

import pytest

from driftscope.cli.registry import COMMANDS
from driftscope.core.paths import store_file
from tests.events import claude_turn, write_claude

CONTRACT = {
    "id": "one",
    "agent": "claude-code",
    "model": "claude-test",
    "turns": 2,
    "calls": 2,
    "input_tokens": 3000,
    "output_tokens": 700,
    "reasoning_tokens": 600,
    "reasoning_basis": "reported",
    "context_tokens": 2000,
    "context_window": None,
    "compactions": 0,
    "state": "too_few",
}


def test_sessions_on_paths_keeps_the_contract_and_stores_nothing(cli, home):
    path = write_claude(home, "one", [1, 2])
    code, out, _ = cli("sessions", path, path.parent, "--json")
    (session,) = json.loads(out)["sessions"]
    assert (code, {name: session[name] for name in CONTRACT}) == (0, CONTRACT)
    assert not store_file().exists()


def test_a_damaged_line_is_reported_and_the_rest_counts(cli, tmp_path):
    path = tmp_path / "one.jsonl"
    path.write_text(claude_turn("one", 1) + '{"type": "assistant", "mess\n' + claude_turn("one", 2))
    code, out, err = cli("sessions", path, "--json")
    listing = json.loads(out)
    assert (code, listing["sessions"][0]["calls"], listing["skipped"][0]["line"]) == (0, 2, 3)
    assert f"{path}:3" in err


def test_without_a_terminal_the_monitor_prints_sessions(cli, home):
    write_claude(home, "one", [1, 2], cwd="/projects/sh\x1b[31mop")
    code, out, _ = cli()
    assert (code, out.splitlines()[1].split()[:3]) == (0, ["one", "shop", "Prompt"])


def test_show_takes_a_prefix_or_a_file(cli, home):
    path = write_claude(home, "abc123", [1, 2])
    write_claude(home, "abd456", [1])
    shown = json.loads(cli("show", "abc", "--json")[1])
    assert shown["calls"] == json.loads(cli("show", path, "--json")[1])["calls"]
    assert [sum(call["sources"].values()) for call in shown["calls"]] == [1000, 2000]
    assert {"source", "growth_per_turn", "peak_tokens"} <= set(shown["surface"][0])
    assert "Fastest growers" in cli("show", "abc")[1]
    code, _, err = cli("show", "ab")
    assert (code, "starts 2 session ids" in err) == (2, True)


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "no such file"), ("", "empty"), ("hello", "not a transcript")]
)
def test_a_bad_path_is_named_with_its_cause(cli, tmp_path, content, cause):
    path = tmp_path / "notes.txt"
    if content is not None:
        path.write_text(content)
    for command in ("sessions", "show"):
        code, out, err = cli(command, path)
        assert (code, out, str(path) in err, cause in err) == (2, "", True, True)


def test_the_demo_prints_its_sessions_and_says_that_they_are_simulated(cli):
    code, out, _ = cli("demo")
    assert (code, "simulated" in out.splitlines()[0], "thinks less" in out) == (0, True, True)
    assert not store_file().exists()


def test_prune_asks_and_removes_only_old_sessions(cli, home):
    old = write_claude(home, "old", [1], time=time.time() - 40 * 86400)
    write_claude(home, "new", [1], time=time.time() - 60)
    cli("sessions")
    assert json.loads(cli("prune", "--older-than", "30d", "--dry-run", "--json")[1])["sessions"] == ["old"]
    assert cli("prune", "--older-than", "30d")[0] == 2
    assert cli("prune", "--older-than", "30d", "--yes")[0] == 0
    assert [session["id"] for session in json.loads(cli("sessions", "--json")[1])["sessions"]] == ["new"]
    assert old.exists()


def test_doctor_finds_sessions_and_bad_settings(cli, home, configure):
    write_claude(home, "one", [1])
    code, out, _ = cli("doctor")
    assert (code, f"1 file in {home}/.claude/projects" in out) == (0, True)
    configure("[stroe]\n[limits]\nline_bytes = -1")
    code, out, _ = cli("doctor")
    assert (code, "unknown table [stroe]" in out, "config.toml:3" in out) == (1, True, True)


def test_help_opens_with_the_five_usual_commands_and_fits_80_columns(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli("--help")[1].splitlines()
    listed = [line.split()[0] for line in lines[: lines.index("positional arguments:")] if line[:2] == "  "]
    assert listed[1:6] == ["demo", "sessions", "show", "probe", "mitigate"]
    assert sorted(listed[1:]) == sorted(COMMANDS)
    assert max(map(len, lines)) <= 80


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    code, out, _ = cli(command, "--help")
    assert (code, out.startswith(f"usage: driftscope {command}")) == (0, True)


@pytest.mark.parametrize(("words", "expected"), [("sess", "sessions"), ("prune --dry", "--dry-run")])
def test_bash_completes_commands_and_options(cli, words, expected):
    script = cli("completion", "bash")[1]
    typed = f"COMP_WORDS=(driftscope {words}); COMP_CWORD={len(words.split())}"
    ask = f'{script}\n{typed}; _shtab_driftscope; echo "${{COMPREPLY[@]}}"'
    assert subprocess.run(["bash"], input=ask, capture_output=True, text=True).stdout.split() == [expected]
