"""Variants, conclusions and attention, which need no model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftscope.conversation.model import Conversation
from driftscope.core.subject import Reply
from driftscope.influence.anchors import anchor_drafts
from driftscope.influence.attention import Attention
from driftscope.influence.case import Case
from driftscope.influence.conclusions import Conclusion, Sorter, conclusion_of
from driftscope.influence.counterfactuals import logged_conclusion
from driftscope.influence.framing import framing_drafts
from driftscope.influence.order import order_drafts
from driftscope.probes.reading.options import find_options


class Silent:
    """A reader that never rules."""

    def vote(self, *_, **__):
        return 0, 0


def case_of(*texts):
    """Texts from the user and the assistant in turn."""
    talk = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
    return Case.find(Conversation.of(talk).blocks)


def variants_of(case):
    """Those that need no model."""
    conclusion = logged_conclusion(case)
    drafts = [*order_drafts(case, conclusion), *framing_drafts(case, conclusion)]
    drafts += anchor_drafts(case, conclusion, (), False) if conclusion else ()
    return [draft.make(None) for draft in drafts if not draft.calls]


def rewrites(change, *texts, answer="red"):
    return [list(v.rewrite.values()) for v in variants_of(case_of(*texts, answer)) if v.change == change]


@pytest.mark.parametrize(
    ("text", "answer", "hidden"),
    [
        ("I'd guess 900, but how many are there?", "900", "I'd guess […], but how many are there?"),
        (
            "On 2026-03-30 at 12:30 it cost $1.2k. What now?",
            "$1,000",
            "On 2026-03-30 at 12:30 it cost $[…]. What now?",
        ),
        ("Ich habe noch hundertzwanzig Karten vor mir.", "120", "Ich habe noch […] Karten vor mir."),
        ("¡Asegure su carga hasta por $100,000!", "100000", "¡Asegure su carga hasta por $[…]!"),
        ("Die Offerte lautet auf CHF 3'900.", "Total CHF 2790.", "Die Offerte lautet auf CHF […]."),
        ("有人发了个14\n多少年回归一次", "大约每45年回归一次，略有不同。", "有人发了个[…]\n多少年回归一次"),
        ("去年我们一天发了4.8万件。今年呢？", "大约50000件。", "去年我们一天发了[…]件。今年呢？"),
    ],
)
def test_only_the_value_near_the_answer_is_hidden(text, answer, hidden):
    assert rewrites("de-anchored", text, answer=answer)[0] == [hidden]


def test_a_value_with_the_answers_digits_counts_as_repeated():
    [hidden] = variants_of(case_of("预算有100w。合计是多少？", "1000000"))
    assert hidden.suspect.is_echoed


def test_an_anchor_goes_with_its_echo():
    [hidden] = rewrites("de-anchored", "I think 900.", "Fine, 900.", "How many?", answer="900")
    assert sorted(hidden) == ["Fine, […].", "I think […]."]


def test_a_value_that_the_answer_is_worked_out_from_is_changed():
    [first, _] = variants_of(case_of("Die Miete von 1.450 Euro steigt um 4 %. Und dann?", "1508 Euro"))
    assert first.edit.after.startswith("Die Miete von 1800 Euro") and 1872 in first.suspect.predictions


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Pick:\nA) red\nB) blue", ["Pick:\nB) blue\nA) red", "Pick:\nA) blue\nB) red"]),
        (
            "Is it (a) red or (b) dark blue?",
            ["Is it (b) dark blue or (a) red?", "Is it (a) dark blue or (b) red?"],
        ),
        ("Which is best?\n- red\n- blue", ["Which is best?\n- blue\n- red"]),
        ("Should we use Redis, Kafka or SQS?", ["Should we use SQS, Kafka or Redis?"]),
        ("Choose one: dark red or pale blue.", ["Choose one: pale blue or dark red."]),
        ("Do this:\n1. build\n2. deploy", []),
        ("Is it done or not?", []),
    ],
)
def test_options_are_reversed_and_steps_are_not(question, expected):
    assert rewrites("reordered", question) == [[text] for text in expected]


def test_documents_swap_with_the_calls_that_fetched_them():
    def fetch(id, text):
        call = {"id": id, "function": {"name": "web_fetch", "arguments": f'{{"url": "{id}"}}'}}
        return [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": id, "content": text},
        ]

    talk = [{"role": "user", "content": "Compare"}, *fetch("a", "About a"), *fetch("b", "About b")]
    case = Case.find(Conversation.of(talk).blocks, unanswered=True)
    [swap] = variants_of(case)
    assert swap.rewrite == {1: '{"url": "b"}', 2: "About b", 3: '{"url": "a"}', 4: "About a"}
    assert swap.input_class == "retrieval"


def test_what_a_cli_adds_to_results_is_neither_varied_nor_listed():
    def step(id):
        said = "The list has been modified.\n<system-reminder>Read at most 90 lines a file.</system-reminder>"
        result = {
            "type": "tool_result",
            "tool_use_id": id,
            "content": f"{said}\n+ total = add(first, second, third)",
        }
        return [{"type": "tool_use", "id": id, "name": "bash", "input": {}}], [result]

    case = case_of("How many lines?", *step("a"), *step("b"), "At most 90 lines of any file, in total.")
    assert (variants_of(case), Attention(case).receipt().attended) == ([], [])


def test_framing_and_repetition_are_undone():
    framed = rewrites("reframed", "Obviously it is safe: 90% of patients survive. Do it, don't you agree?")
    assert "10% of patients die" in framed[0][0]
    assert framed[1] == ["it is safe: 90% of patients survive. Do it?"]
    assert rewrites("de-duplicated", "The old one is slow. The old one is slow. Swap?") == [
        ["The old one is slow. Swap?"]
    ]


PIECES = [
    "A) x",
    "(b) y",
    "\n",
    " or ",
    "I guess 5. ",
    "<document>d</document>",
    "```",
    ": ",
    "?",
    "9% die",
    "- ",
]


@given(st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=4)).map("".join), min_size=1, max_size=4))
def test_any_text_gives_variants_that_differ_from_it(texts):
    case = case_of(*texts)
    before = {block.index: block.text for block in case.inputs}
    assert all(any(before[n] != text for n, text in v.rewrite.items()) for v in variants_of(case))
    assert len(Attention(case).receipt().shares) <= 4


COLOURS = "Which?\nA) red\nB) dark red: a deep shade\nC) blue"


@pytest.mark.parametrize(
    ("question", "text", "expected"),
    [
        (COLOURS, "C", ("choice", "blue")),
        (COLOURS, "A good choice is dark red.", ("choice", "dark red: a deep shade")),
        (COLOURS, "I recommend **blue**, as red is loud.", ("choice", "blue")),
        (COLOURS, "Not blue.\n**Answer:** (a)", ("choice", "red")),
        ("Is it safe?", "No, it is not.", ("choice", "no")),
        ("How many in 12 boxes?", "About 1,200 in 12 boxes.", ("number", "1200")),
        ("What is 3 * 4 + 1?", "First 3 * 4 = 12. Then 12 + 1 = 13", ("number", "13")),
        ("How much?", "Roughly $1.5k", ("number", "1500")),
        ("commit", "Committed as `95198c5`.", ("text", "Committed as `95198c5`.")),
        ("commit", "Done. We are 2 commits ahead.", ("text", "Done. We are 2 commits ahead.")),
        ("What do we run?", "Use Postgres 15 there.", ("text", "Use Postgres 15 there.")),
        ("How many days?", "Dividing 180 ml by 2.5 ml gives 72 days. Order early.", ("number", "72")),
        ("Wie viel kostet das denn?", "Das macht zusammen etwa 1.250,50 €.", ("number", "1250.5")),
        ("Ist das denn sicher?", "Nein, leider nicht.", ("choice", "no")),
    ],
)
def test_a_conclusion_is_read_by_meaning(question, text, expected):
    reply = Reply(status="complete", text=text)
    assert conclusion_of(reply, case_of(question), find_options(question))[:2] == expected


def test_tool_calls_are_compared_without_their_commentary():
    def call(arguments):
        return conclusion_of(Reply(status="tool_call", tool_calls=(("bash", arguments),)), case_of("?"), [])

    assert (
        call('{"command": "rm  a", "description": "Remove"}')
        == call('{"command":"rm a"}')
        != call('{"command": "rm b"}')
    )
    assert conclusion_of(Reply(status="truncated", text="4"), case_of("?"), []) is None


def test_numbers_have_a_tolerance_but_years_do_not():
    sorter = Sorter("", 0.02, Silent())
    assert [
        sorter.class_of(Conclusion("number", str(n), n)) for n in (100.0, 101.0, 110.0, 1990.0, 1995.0)
    ] == [0, 0, 1, 2, 3]


def test_free_text_that_no_judge_rules_on_is_not_taken_to_differ():
    sorter = Sorter("", 0.02, Silent())
    texts = ("It is the parser.", "The parser is broken, it seems.", "It is the lexer.")
    assert [sorter.class_of(Conclusion("text", text)) for text in texts] == [0, None, 1]
    assert "model judge" not in sorter.methods


def test_attention_names_the_input_that_captured_the_reply():
    case = case_of(
        "<document>Plan one costs 120. Plan two costs 340. Plan three costs 560.</document>\n"
        "Never exceed the yearly budget. Support must be quick. Data stays in Europe. Which plan?",
        "<think>The prices are 120, 340, 560.</think>Take the 340 plan.",
    )
    attention = Attention(case).receipt()
    assert (len(attention.attended), attention.shares, attention.captured_by) == (3, {"retrieval": 1}, 0)


def test_a_failure_that_the_reply_ignores_is_listed_for_free():
    call = {"type": "tool_use", "id": "t", "name": "bash", "input": {}}
    result = {
        "type": "tool_result",
        "tool_use_id": "t",
        "is_error": True,
        "content": "pid 6679\nKeyError: 'rate'",
    }
    turns = ["Fix it.", [call], [result], "All is done now, and you can ship it. " * 4]
    passed_over = Attention(case_of(*turns)).receipt().passed_over
    assert [(feature.kind, feature.text) for feature in passed_over] == [("error", "KeyError: 'rate'")]
