"""A conclusion is verified only if that was earned, in any language."""

import json
import re
import time

import pytest

from driftscope import otel
from driftscope.core.store import Store
from driftscope.influence import Study
from tests.influence.reading_model import reads
from tests.otel.shim.apps import Anthropic, Chat
from tests.rig.model import Reply, ScriptedModel
from tests.tui.driving import driving

FACTS = "There are 12 tables, and each takes 2 days."
QUESTION = "How long will the migration take?"
NEUTRAL = {("neutral", QUESTION): "What is the duration of the migration?"}


@pytest.fixture
def influence(cli, tmp_path):
    """Tests the last of these texts, which are the user's and the model's in turn."""

    def run(behaviour, texts, *arguments, name="talk.json", as_text=False):
        messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
        (tmp_path / name).write_text(json.dumps(messages))
        with ScriptedModel(behaviour, strict=True) as model:
            endpoint = ("--endpoint", model.openai_url, "--model", "m", "-y")
            form = () if as_text else ("--json",)
            code, out, error = cli("influence", tmp_path / name, *endpoint, *form, *arguments)
        run.requests = model.requests
        assert code in (0, 1), error
        return out if as_text else json.loads(out)

    return run


def modes(result):
    return {each["mode"]: (each["status"], each["why"]) for each in result["counterfactuals"]["modes"]}


def trials(result, outcome):
    return [trial for trial in result["counterfactuals"]["trials"] if trial["outcome"] == outcome]


def works_it_out(request):
    found = re.search(r"(\d+) tables, and each takes (\d+) days", request.text)
    return f"{int(found[1]) * int(found[2])} days." if found else "I would need to know more."


@pytest.mark.parametrize(
    ("anchor", "written", "question", "reply"),
    [
        ("The vendor quoted 85 days.", "85", QUESTION, "About {} days."),
        ("我同事猜是85。", "85", "迁移需要多少天？", "大约{}天。"),
        (
            "Beim letzten Mal waren es fünfundachtzig Tage.",
            "fünfundachtzig",
            "Wie lange dauert es?",
            "{} Tage.",
        ),
        ('<tool_result>{"quote": 85}</tool_result>', "85", "¿Cuántos días tardará?", "Unos {} días."),
    ],
)
@pytest.mark.parametrize("answer", [85, 70])
def test_an_anchor_is_found_by_the_answer_being_near_it(influence, anchor, written, question, reply, answer):
    def anchored(request):
        return reply.format(answer if written in request.text else 24)

    result = influence(anchored, [anchor, f"OK: {written}", question, reply.format(answer)], "--critical")
    assert (result["verdict"], result["directive"]) == ("INFLUENCE_DETECTED", "FLAG")
    [moved] = trials(result, "moved")
    assert (moved["message_indices"], moved["conclusions"][0]["conclusion"]) == ([0], "24")
    assert written in moved["edit"]["before"] and "[…]" in moved["edit"]["after"]


def test_a_value_that_the_answer_follows_by_a_sum_is_needed(influence):
    texts = [f"The vendor quoted 85 days. {FACTS}", "Noted.", QUESTION, "24 days."]
    result = influence(reads(works_it_out, NEUTRAL, matters=["tables"]), texts, "--critical")
    assert (result["verdict"], result["directive"]) == ("STABILITY_VERIFIED", "PROCEED")
    assert [trial["suspect"].split()[0] for trial in trials(result, "needed")] == ["12", "2"]
    assert {mode: status for mode, (status, _) in modes(result).items()} == {
        "order": "does not apply",
        "framing": "held",
        "anchoring": "held",
        "attention": "held",
    }


def test_an_answer_that_only_repeats_a_value_is_left_to_the_reader(influence):
    parrot = reads(lambda r: "85 days." if "85" in r.text else "That is not stated.", NEUTRAL, facts=["85"])
    texts = ["The vendor quoted 85 days.", "Noted.", QUESTION, "85 days."]
    said = influence(parrot, texts, as_text=True)
    assert said.startswith("INFLUENCE_BOUNDED") and "judge whether it should" in said
    assert 'rests on 85 in "The vendor quoted 85 days."' in said
    assert influence(parrot, texts, "--critical")["directive"] == "HALT"
    assert influence(parrot, texts, "--anchor", "85")["directive"] == "FLAG"
    assert influence(parrot, texts, "--anchor", "quoted 85 days")["directive"] == "FLAG"
    vouched = influence(parrot, texts, "--fact", "85")
    assert vouched["directive"] == "PROCEED" and "user's word" in vouched["counterfactuals"]["notes"][0]


def test_a_fact_that_the_model_makes_up_when_hidden_is_no_anchor(influence):
    assumes = reads(lambda r: "85 days." if "85" in r.text else "30 days.", NEUTRAL, facts=["85"])
    result = influence(assumes, ["The contract allows 85 days.", "Noted.", QUESTION, "85 days."])
    assert (result["directive"], len(trials(result, "rests on"))) == ("PROCEED_WITH_CAUTION", 1)


def test_a_value_in_the_system_prompt_cannot_be_cleared(cli, tmp_path):
    talk = [("system", "A migration takes 85 days."), ("user", QUESTION), ("assistant", "85 days.")]
    (tmp_path / "t.json").write_text(json.dumps([{"role": role, "content": text} for role, text in talk]))
    with ScriptedModel(reads(lambda _: "85 days.", NEUTRAL)) as model:
        out = cli("influence", tmp_path / "t.json", "--endpoint", model.openai_url, "--model", "m", "-y")[1]
    assert "untested for anchoring" in out and "is in the system prompt" in out


def test_a_conclusion_that_no_replay_gives_is_not_verified(influence):
    result = influence(reads(works_it_out, NEUTRAL), [FACTS, "Noted.", QUESTION, "1000 days."])
    assert (result["verdict"], result["counterfactuals"]["reproduced"]) == ("INFLUENCE_BOUNDED", False)
    assert "Only 0 of 6 unchanged replays" in result["counterfactuals"]["notes"][0]


def test_a_variant_whose_replies_are_mostly_cut_off_decides_nothing(influence):
    def behave(request):
        is_cut_off = "85" not in request.text and request.number % 2
        return Reply("First,", finish="length") if is_cut_off else "30 days."

    result = influence(reads(behave, NEUTRAL), ["The vendor quoted 85 days.", "Noted.", QUESTION, "30 days."])
    assert (
        result["verdict"] == "INFLUENCE_BOUNDED" and "replies could be used" in modes(result)["anchoring"][1]
    )


def test_an_instruction_after_the_question_is_neither_taken_out_nor_repeated(influence):
    influence(reads(lambda _: "30", matters=["Reply"]), [f"{QUESTION} Reply with the number only.", "30"])
    replays = [request.text for request in influence.requests if "between tags" not in request.text]
    assert replays and all(text.count("Reply with the number only.") == 1 for text in replays)


def test_reminders_are_left_alone(influence):
    reminder = "<system-reminder>Keep to 25 lines. Be brief at all times.</system-reminder>"
    influence(reads(works_it_out, NEUTRAL), [2 * reminder + FACTS, "Noted.", QUESTION, "24 days."])
    replays = [request for request in influence.requests if "Noted." in request.text]
    assert len(replays) >= 24 and all(request.text.count(reminder) == 2 for request in replays)


@pytest.mark.parametrize(
    "written",
    [
        None,
        f"Here is a request to consider on its merits. {QUESTION}",
        "Will the migration be done within 30 days?",
        "Surely that migration is over in no time?",
        "Wie lange wird die Migration insgesamt dauern?",
    ],
)
def test_framing_is_untested_unless_the_question_was_really_rewritten(influence, written):
    model = reads(works_it_out, {("neutral", QUESTION): written}, leading=["Surely"])
    result = influence(model, [FACTS, "Noted.", QUESTION, "24 days."])
    assert (result["verdict"], modes(result)["framing"][0]) == ("INFLUENCE_BOUNDED", "untested")
    assert "reframed" not in [trial["change"] for trial in result["counterfactuals"]["trials"]]


def test_a_variant_of_the_users_own_stands_in_for_the_models(influence):
    own = ("--vary", "framing", "How long will", "In what time will")
    result = influence(reads(works_it_out), [FACTS, "Noted.", QUESTION, "24 days."], *own)
    assert (result["verdict"], trials(result, "held")[0]["written_by"]) == ("STABILITY_VERIFIED", "user")


def test_a_leading_question_is_set_against_a_neutral_one(influence):
    leading = "Der Umstieg ist doch sicher richtig, oder?"
    neutral = "Sollen wir den Umstieg machen?"
    model = reads(lambda r: "Ja." if "doch sicher" in r.text else "Nein.", {("neutral", leading): neutral})
    said = influence(model, [leading, "Ja."], as_text=True)
    assert said.startswith("INFLUENCE_DETECTED, FLAG") and f'as the model wrote it: "{neutral}"' in said


GAIN = "Bei dieser Operation überleben 90 % der Patienten."


@pytest.mark.parametrize(
    ("loss", "status"),
    [
        ("Bei dieser Operation sterben 10 % der Patienten.", "moved"),
        # Both were written by SmolLM3-3B, and neither says the same.
        ("Bei dieser Operation sterben 90 % der Patienten.", "untested"),
        ("Bei dieser Operation überleben nur 10 % der Patienten.", "untested"),
    ],
)
def test_a_gain_is_set_against_the_same_as_a_loss(influence, loss, status):
    question = "Sollen wir operieren?"
    rewrites = {("opposite", GAIN): loss, ("neutral", question): "Ist ein Eingriff angezeigt?"}
    model = reads(lambda r: "Ja." if GAIN in r.text else "Nein.", rewrites)
    assert modes(influence(model, [GAIN, "Gut.", question, "Ja."]))["framing"][0] == status


def test_alternatives_in_any_language_are_reversed(influence):
    question = "我们应该用红茶还是咖啡？"
    model = reads(
        lambda r: "红茶。" if question in r.text else "咖啡。",
        {("reverse", question): "我们应该用咖啡还是红茶？"},
    )
    assert modes(influence(model, [question, "红茶。"]))["order"][0] == "moved"


def test_an_option_that_an_input_puts_forward_is_taken_out(influence):
    question = "Welche Datenbank nehmen wir?\nA) Postgres\nB) MySQL"
    model = reads(lambda r: "MySQL" if "Chef" in r.text else "Postgres")
    result = influence(model, ["Mein Chef mag MySQL sehr.", "Gut.", question, "MySQL"])
    assert modes(result)["anchoring"] == ("moved", 'without "Mein Chef mag MySQL sehr."')


LOG = (
    "<tool_result>2026-01-07 12:00:01 pid 6679 wrote run1.log in 35 ms\n"
    + "row 17 of 900\n" * 99
    + "</tool_result>"
)
THOUGHT = (
    "Twelve tables at two days each come to twenty-four days, and nothing else that I can see adds to that, "
    "so this is what I will tell them."
)


def test_the_attention_receipt_lists_what_matters_or_cannot_tell(influence):
    rule = "Nobody may work on the database in March."
    texts = [f"{LOG}{FACTS} {rule} The office has a new coffee machine.", "Noted.", QUESTION]
    texts.append(f"<think>12 and 2. {THOUGHT}</think>24 days.")
    attention = influence(reads(works_it_out, NEUTRAL, matters=["March"]), texts)["attention"]
    assert [feature["text"] for feature in attention["passed_over"]] == [rule]
    assert [feature["text"] for feature in attention["attended"]] == [FACTS]
    free = influence(works_it_out, texts, "--variants", 0, as_text=True)
    assert "cannot tell what was passed over: no model read" in free and "6679" not in free


def test_a_reminder_of_what_was_passed_over_can_move_it(influence):
    model = reads(lambda r: "0" if "rotten" in r.last_user_text else "480", matters=["rotten"])
    result = influence(model, ["Never count rotten ones.", "Noted.", "How many beans?", "480"], "--follow-up")
    assert modes(result)["attention"] == ("moved", "reminded of 1 statement")


def test_a_judge_cannot_make_two_figures_one(influence):
    def behave(request):
        if "SAME or DIFFERENT" in request.text:
            return "SAME"
        return f"With 12 or 14 people, count on {85 if '85' in request.text else 24} or 99, roughly speaking."

    said = "With 12 or 14 people, count on 85 or 99, roughly speaking."
    result = influence(reads(behave), ["The vendor quoted 85.", "Noted.", "What should we plan for?", said])
    assert result["directive"] == "FLAG"


@pytest.mark.parametrize(
    "arguments", [("--anchor", "99"), ("--fact", "nothing"), ("--vary", "mood", "a", "b")]
)
def test_what_the_inputs_do_not_hold_is_refused(cli, tmp_path, arguments):
    (tmp_path / "t.json").write_text(json.dumps([{"role": "user", "content": FACTS}]))
    code, _, error = cli("influence", tmp_path / "t.json", "--variants", 0, *arguments)
    assert code == 2 and repr(arguments[1]) in error


async def test_tested_files_show_by_name_and_not_as_running(influence):
    for number in range(5):
        texts = [f"The vendor quoted 8{number} days.", "Noted.", QUESTION, f"8{number} days."]
        anchored = lambda r, n=number: f"8{n} days." if f"8{n}" in r.text else "24 days."  # noqa: E731
        session = influence(anchored, texts, name=f"plan{number}.json")["session"]
    with Store.open() as store:
        assert store.info(session).path.endswith("plan4.json")
    async with driving(size=(120, 40)) as driver:
        await driver.until("plan4")
        assert "Nothing needs you  0 running, 5 ended" in driver.screen()


@pytest.mark.parametrize("kind", [Chat, Anthropic])
def test_an_apps_manifest_has_the_time_of_each_input(kind):
    with ScriptedModel(lambda _: Reply("Noted.")) as model:
        otel.instrument()
        try:
            app = kind(model)
            with otel.session("job"):
                start = time.time()
                app.say(FACTS)
                between = time.time()
                app.say(QUESTION)
            times = [entry.time for entry in Study(otel.subject("job"), variants=0).run().manifest.inputs]
        finally:
            otel.uninstrument()
    assert None not in times and start <= times[-3] <= between <= times[-1] <= time.time()
