"""Users' files: measurements and probe sets. And grading, which reads a model's text."""

import json
import tracemalloc

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from driftscope.core.errors import InputError
from driftscope.core.subject import Reply
from driftscope.probes.measurements import read_measurements
from driftscope.probes.probe import Probe, sample_of
from driftscope.probes.sets import read_set
from tests.probes.arbitrary import VALUES, tables, toml_files

HEADER = "session,probe,condition,reasoning_tokens,correct"


def table(session, ratio, correct=1, count=24):
    clean = [f"{session},p{n % 8},clean,{2000 + 7 * n},1" for n in range(40)]
    return clean + [
        f"{session},p{n % 8},context,{round((2000 + 11 * n) * ratio)},{correct}" for n in range(count)
    ]


@pytest.fixture
def verdict(cli, tmp_path):
    def run(content, *flags):
        path = tmp_path / "m.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        code, out, err = cli("verdict", path, *flags or ["--json"])
        return code, json.loads(out)["sessions"] if out and not flags else out, err

    return run


def test_each_session_gets_its_verdict_and_the_worst_sets_the_exit_code(verdict):
    parts = [table("a", 1), table("b", 1, count=2), table("c", 0.5)]
    codes = [verdict("\n".join([HEADER, *(row for part in parts[:n] for row in part)]))[0] for n in (1, 2, 3)]
    _, found, _ = verdict("\n".join([HEADER, *parts[0], *parts[1], *parts[2]]))
    assert codes == [0, 3, 1]
    assert [(s["verdict"], s["alert_at"]) for s in found] == [
        ("steady", None),
        ("inconclusive", None),
        ("drift", 5),
    ]
    assert found[2]["ratio"] == pytest.approx(0.5, abs=0.02)


def test_a_fall_in_accuracy_is_a_problem_of_its_own(verdict):
    code, out, _ = verdict("\n".join([HEADER, *table("a", 1, correct=0)]), "--")
    assert (code, "steady" in out, "Accuracy fell from 100% to 0%" in out) == (1, True, True)


def test_easy_probes_make_no_claim(verdict):
    rows = [f"a,p{n % 8},{'clean' if n < 40 else 'context'},{100 + n if n < 40 else 9}," for n in range(80)]
    code, (found,), _ = verdict("\n".join([HEADER, *rows]))
    assert (code, found["ratio"], "8 easy probes" in found["notes"][0]) == (3, None, True)


CLEAN = "\n".join([HEADER, *table("a", 0.5)])


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("a,p3,context", "A,P3,context"),
        f"```csv\n{CLEAN}\n```",
        CLEAN.replace("clean", "\x1b[32mclean\x1b[0m").replace("context", "ｃｏｎｔｅｘｔ"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "Export of runs\n\n" + CLEAN.replace(",", ";").replace(";2", ";2.").replace("\n", "\n;;;;\n"),
        CLEAN.replace(HEADER, "Session, Probe, Condition, Reasoning Tokens, Correct").replace(
            "clean", "CLEAN"
        ),
        "\n".join(
            json.dumps(dict(zip(HEADER.split(","), row.split(","), strict=True))) for row in table("a", 0.5)
        ),
    ],
    ids=[
        "bom and crlf",
        "labels in two cases",
        "markdown fence",
        "colour codes and wide letters",
        "utf-16 tabs",
        "title, semicolons, thousands",
        "letter case",
        "jsonl",
    ],
)
def test_files_as_people_save_them(verdict, saved):
    assert verdict(saved)[:2] == verdict(CLEAN)[:2]


def test_a_missing_count_is_skipped_and_not_zero(verdict):
    code, (found,), err = verdict("\n".join([HEADER, *table("a", 1), *["a,p1,context,,1"] * 20]))
    assert (code, found["samples"], "m.csv:66" in err) == (0, 24, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no measurements"),
        ("session,probe,tokens\na,b,1", ":1: no column condition, reasoning_tokens"),
        (f"{HEADER}\na,p,dirty,5,1", ":2: condition is 'dirty'"),
        (f"{HEADER}\n\na,p,clean,-5,1", ":3: reasoning_tokens is '-5'"),
        (f"{HEADER}\na,p,clean,inf,1", ":2: reasoning_tokens is 'inf'"),
        (f"{HEADER}\na,p,clean,1,234,1", ":2: 6 cells under 5 columns"),
        (f"{HEADER}\na,p,clean,5,maybe", ":2: correct is 'maybe'"),
        ('{"session": "a", "reasoning_tokens": 1}', ":1: probe is missing"),
        ('[{"session": "a"}]', "a JSON array; write one object a line"),
        ('{"session": ', ":1: not one JSON object"),
    ],
)
def test_bad_measurements_name_line_and_cause(verdict, text, message):
    code, _, err = verdict(text)
    assert (code, message in err) == (2, True), err


@pytest.mark.parametrize(
    ("cells", "tokens"),
    [
        (["1.234", "950"], [1234, 950]),
        (["812.258", "1523.871"], [812, 1524]),
        (["812,258", "90,4"], [812, 90]),
        (["1.234", "1.234,6", "90,4"], [1234, 1235, 90]),
    ],
)
def test_three_decimals_are_thousands_unless_the_file_shows_otherwise(tmp_path, cells, tokens):
    (tmp_path / "m.csv").write_text("\n".join([HEADER, *(f'a,p,clean,"{cell}",' for cell in cells)]))
    assert [sample.tokens for sample in read_measurements(tmp_path / "m.csv")[0]["a"].clean] == tokens


def test_many_skipped_rows_are_counted_and_left_to_the_json(verdict):
    _, _, err = verdict("\n".join([HEADER, *["a,p1,context,,1"] * 60]))
    assert err.splitlines()[50:] == ["skipped 10 more; --json lists them"]


def rows(odd):
    """Rows that are mostly sound, so that some reach the statistics."""
    usual = {
        "session": st.just("a"),
        "probe": st.sampled_from(["p", "q"]),
        "condition": st.sampled_from(["clean", "context"]),
        "reasoning_tokens": st.integers(0, 10**11),
        "correct": st.booleans(),
    }
    change = st.dictionaries(st.sampled_from(list(usual)), odd, max_size=2)
    sound = st.fixed_dictionaries(usual)
    return st.builds(lambda own, last, c: [*own, last | c], st.lists(sound, max_size=14), sound, change)


def as_csv(rows):
    return "\n".join([HEADER, *(",".join(str(row[name]) for name in HEADER.split(",")) for row in rows)])


@given(
    st.one_of(
        st.binary(max_size=60),
        st.text('ap,;"\n{}:01.e-cleantx\0', max_size=80).map(f"{HEADER}\n".__add__),
        rows(st.text(max_size=8) | st.floats()).map(as_csv),
        rows(VALUES | st.none()).map(lambda own: "\n".join(map(json.dumps, own))),
    )
)
@example('{"session": "\\ud800", "probe": 1, "condition": "clean", "reasoning_tokens": 1}')
def test_any_measurements_get_a_verdict_or_a_message(verdict, content):
    code, _, err = verdict(content, "--")
    assert code in (0, 1, 3) or (code, "m.csv" in err) == (2, True), err


@given(
    st.binary(max_size=60)
    | toml_files(
        {
            "domain": st.just("math"),
            "probe": st.lists(
                tables({"id": st.integers(0, 9), "prompt": st.just("?"), "answer": VALUES}), max_size=3
            ),
        }
    )
)
def test_any_probe_set_is_shown_or_refused(cli, tmp_path, content):
    (tmp_path / "s.toml").write_bytes(content)
    code, out, err = cli("probes", tmp_path / "s.toml")
    assert (code, "Answer: " in out) == (0, True) or (code, "s.toml" in err) == (2, True), err


def test_a_path_under_an_unknown_user_is_a_missing_file(cli):
    assert cli("probes", "~no-such-user/s.toml")[0] == 2


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('[[probe]]\nid = "a"\nprompt = "x"', ":2: probe[0]: Object missing required field `answer`"),
        ('[[probe]]\nid = "a"\nprompt = " "\nanswer = 1', ":2: the prompt is empty"),
        ('[[probe]]\nid = "a"\nprompt = "x"\nanswer = "1\\n2"', ":2: the answer must be one line"),
        ('[[probe]]\nid = "a"\nprompt = "2 \\times 3"\nanswer = 6', ":2: a backslash was read as an escape"),
        (
            '[[probe]]\nid = "a"\nprompt = "x"\nanswer = "\\frac{1}{2}"',
            ":2: a backslash was read as an escape",
        ),
        ('[[probe]]\nid = 1\nprompt = "x"\nanswer = 1\n' * 2, ":6: two probes have the id '1'"),
        ("", "missing required field `probe`"),
    ],
)
def test_bad_probe_sets_name_line_and_cause(tmp_path, body, message):
    (tmp_path / "s.toml").write_text(f'domain = "math"\n{body}')
    with pytest.raises(InputError) as raised:
        read_set(tmp_path / "s.toml")
    assert message in str(raised.value)


def test_latex_in_single_quotes_and_a_bare_date(tmp_path):
    text = r"probe = [{id = 1, prompt = '2 \times 3 days on?', answer = 2030-01-07}]"
    (tmp_path / "s.toml").write_text(f'domain = "legal"\n{text}')
    (probe,) = read_set(tmp_path / "s.toml").fixed
    assert (probe.prompt, probe.answer) == (r"2 \times 3 days on?", "2030-01-07")


def test_a_probe_set_in_another_encoding_and_case(tmp_path):
    text = 'Domain = "Maths"\r\n[[Probe]]\r\nID = "é"\r\nPrompt = "x"\r\nAnswer = 42'
    (tmp_path / "s.toml").write_text(text, "utf-16")
    assert read_set(tmp_path / "s.toml").fixed == (Probe(id="é", domain="math", prompt="x", answer="42"),)


@pytest.mark.parametrize(
    ("reply", "tokens"),
    [
        ({"reasoning": "word " * 400, "visibility": "full"}, 500),
        ({"reasoning": "word " * 400, "visibility": "full", "reasoning_tokens": 0}, 500),
        ({"reasoning_tokens": 0, "basis": "reported"}, 0),
        ({"output_tokens": 5}, 0),
        ({"output_tokens": 900}, None),
        ({"reasoning": "A summary.", "visibility": "summary", "output_tokens": 900}, None),
        ({}, None),
    ],
)
def test_unknown_thinking_is_not_zero(reply, tokens):
    probe = Probe(id="p", domain="math", prompt="?", answer="1")
    sample = sample_of(probe, Reply(status="complete", text="ANSWER: 1", **reply))
    assert sample == "uncounted" if tokens is None else sample.tokens == tokens


@pytest.mark.parametrize("closed_again", [False, True])
def test_an_open_quote_loses_no_row(verdict, closed_again):
    rows = [f"{row},note" for row in table("s", 0.4)]
    rows[45] = rows[45].replace("note", '"5 inch')
    if closed_again:
        rows[-1] += '"'
    code, _, err = verdict("\n".join([f"{HEADER},notes", *rows]))
    assert code == 2
    assert "m.csv:47: a quote opens in this row" in err


@pytest.mark.parametrize(
    "cell", ["x" * 150_000, '"two\nlines, with a ""clean"" word"'], ids=["long", "lines"]
)
def test_a_cell_of_another_column_may_hold_anything(verdict, cell):
    rows = [f"{row},{cell if n == 5 else ''}" for n, row in enumerate(table("s", 0.4))]
    code, out, _ = verdict("\n".join([f"{HEADER},notes", *rows]), "--json")
    assert (code, json.loads(out)["sessions"][0]["clean_samples"]) == (1, 40)


def test_measurements_take_less_memory_than_their_file(tmp_path):
    path = tmp_path / "m.csv"
    path.write_text("\n".join([f"{HEADER},notes", *[f"{row},{'x' * 500}" for row in table("s", 1)] * 100]))
    tracemalloc.start()
    try:
        sessions, _ = read_measurements(path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(sessions["s"].clean) == 4000
    assert peak < path.stat().st_size / 2


def test_usage_of_all_zeros_is_no_measurement():
    probe = Probe(id="p", domain="math", prompt="1+1?", answer="2")
    zeros = {"status": "complete", "text": "ANSWER: 2", "reasoning_tokens": 0, "basis": "reported"}
    assert sample_of(probe, Reply(**zeros, input_tokens=0, output_tokens=0)) == "uncounted"
    assert sample_of(probe, Reply(**zeros, input_tokens=30, output_tokens=4)).tokens == 0
    shown = Reply(**zeros, input_tokens=0, output_tokens=0, reasoning="One and one. " * 50, visibility="full")
    sample = sample_of(probe, shown)
    assert (sample.tokens > 100, sample.estimated, sample.input_tokens) == (True, True, None)
