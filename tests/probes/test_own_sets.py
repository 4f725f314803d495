"""A team's own probes, from a spreadsheet to the gate, in a language with no phrases."""

import json
import random
import shutil
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftscope import otel
from driftscope.audit.gate import contexts
from driftscope.conversation.model import Conversation
from driftscope.core import depth
from driftscope.core.errors import InputError
from driftscope.core.findings import current_probe
from driftscope.core.paths import config_dir, runtime_path
from driftscope.core.records import Measurement, ProbeResult
from driftscope.core.session import Session
from driftscope.probes.endpoint import open_subject
from driftscope.probes.matching import match_set
from driftscope.probes.sets import open_set, read_set, user_folder
from tests.otel.shim.apps import Chat
from tests.rig.model import Reply, ScriptedModel
from tests.tui.driving import driving

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "dosierung.csv"
TEXT = EXAMPLE.read_text("utf-8-sig")
CLINIC = read_set(EXAMPLE)
# By probe: what a pharmacist would accept, and what one would not.
ANSWERS = {
    "1": (["500 mg", "0,5 g pro Gabe", "500mg"], "500 mcg"),
    "2": (["7,5 ml", "7.5 mL (240 mg)"], "75 ml"),
    "3": (["2", "zwei Tabletten", "2 Tbl."], "½ Tablette"),
    "4": (["4000 IE", "4.000 Einheiten"], "4.800 I.E."),
    "5": (["150 ml pro Stunde", "2,5 ml/min"], "150 ml/min"),
    "6": (["52,08 ml/min", "ca. 52"], "44,3 ml/min"),
    "7": (["Nein, das wären 4.250 mg.", "nein"], "Ja"),
    "8": (["2. April 2026", "Donnerstag, 02.04.2026"], "03.04.2026"),
    "9": (["B) Halbe Dosis", "Halbe Dosis"], "A"),
    "10": (["30 Mikrogramm", "0,03 mg"], "30 mg"),
}
GERMAN = "Zuerst rechne ich die Menge für Schritt {} aus. Moment, das prüfe ich lieber noch einmal nach. "


class Doctor:
    """Thinks in German, and writes each answer in several ways."""

    def __init__(self, wrong=lambda id, request: False, tokens=lambda request: 600):
        self.wrong, self.tokens, self.random = wrong, tokens, random.Random(0)

    def __call__(self, request):
        probe = next((probe for probe in CLINIC.fixed if probe.question in request.last_user_text), None)
        if probe is None:
            return "Notiert."
        right, wrong = ANSWERS[probe.id]
        answer = wrong if self.wrong(probe.id, request) else self.random.choice(right)
        tokens = round(self.tokens(request) * self.random.lognormvariate(0, 0.1))
        thought = "".join(GERMAN.format(step) for step in range(tokens // 24))
        return Reply(f"Die Rechnung steht oben.\nANSWER: {answer}", thought, reasoning_tokens=tokens)


@pytest.fixture
def saved(tmp_path):
    """As Excel saves it on a German Windows."""
    path = tmp_path / "Dosierung.CSV"
    path.write_bytes(TEXT.replace("\n", "\r\n").encode("cp1252"))
    return path


@pytest.fixture
def fresh_phrases():
    depth._phrases.cache_clear()
    yield depth._phrases.cache_clear
    depth._phrases.cache_clear()


@pytest.fixture
def baseline(cli, saved):
    def run(model, *more):
        return cli("baseline", "--endpoint", model.openai_url, "--model", "m", "--probes", saved, "-y", *more)

    return run


@pytest.fixture
def gate(cli, saved, tmp_path):
    def run(candidate, reference, probes=saved):
        for name, model in (("new", candidate), ("old", reference)):
            (tmp_path / f"{name}.toml").write_text(f'endpoint = "{model.openai_url}"\nmodel = "m"')
        builds = (tmp_path / "new.toml", "--reference", tmp_path / "old.toml")
        code, out, _ = cli("gate", *builds, "--probes", probes, "--turns", "0,5", "--quick", "-y", "--json")
        return code, json.loads(out)

    return run


async def test_a_clinics_set_goes_from_baseline_to_the_screen_to_the_gate(baseline, gate, configure):
    configure("[probes]\ncount = 10\nclean_samples = 3")
    with ScriptedModel(Doctor(tokens=lambda r: 250 if "Visite" in r.text else 600), strict=True) as model:
        code, out, _ = baseline(model, "--json")
        made = json.loads(out)
        assert (code, [probe["accuracy"] for probe in made["probes"]]) == (0, [1] * 10)
        assert {(probe["self_checks"], probe["ungraded"]) for probe in made["probes"]} == {(None, 0)}
        assert "no phrases, so depth is unknown and self-checks are unverified" in made["notes"][0]

        async with driving(size=(80, 24)) as driver:
            await driver.until((runtime_path() / "listeners.json").exists)
            otel.instrument(attach=True)
            try:
                with otel.session("station"):
                    Chat(model).say("Die Visite beginnt um acht.")
                await driver.until("station")
                await driver.press("enter", "p")
                await driver.until("Probes: logic (by default)")
                await driver.press("s")
                await driver.until("Dosierung (10 probes in")
                await driver.press("down", "enter")
                await driver.until("Probes: Dosierung (chosen for this project)")
                await driver.press("escape")
                await driver.until(
                    lambda: "Probes:" not in driver.screen() and "x cancels" not in driver.screen()
                )
                await driver.press("p")
                await driver.until("Probes: Dosierung (chosen for this project)")
                await driver.press("y")
                await driver.until("drift: down")
            finally:
                otel.uninstrument()

        with (
            ScriptedModel(Doctor()) as same,
            ScriptedModel(Doctor(wrong=lambda id, r: "#5.1" in r.text)) as worse,
        ):
            assert gate(same, model)[1]["result"] == "pass"
            code, failed = gate(worse, model)
            filler = same.requests[-1].text
    assert (code, failed["checkpoints"][1]["reason"]) == (1, "less accurate")
    assert failed["checkpoints"][1]["accuracy"]["candidate"] == 0
    assert "#5.3" in filler and "pytest" not in filler and not any("looks like" in n for n in failed["notes"])


@pytest.mark.parametrize("doubted", [{"1"}, set(ANSWERS)], ids=["one", "all"])
def test_a_probe_that_is_never_answered_rightly_does_not_count(baseline, gate, doubted):
    with ScriptedModel(Doctor(wrong=lambda id, _: id in doubted)) as model:
        code, out, _ = baseline(model)
        assert code == (3 if len(doubted) > 1 else 0)
        assert (
            "1: key 500 mg; rejected: never answered rightly\n   6 wrong    500 mcg (it is in microgram"
            in out
        )
        asked = len(model.requests)
        code, result = gate(model, model)
        assert (code, result["calls_needed"], len(model.requests)) == (3, None, asked)
    assert "Never answered rightly, and so left out: 1" in result["notes"][-1]


@pytest.mark.parametrize("text", ["ANSWER: -1", "I would rather not say.\nSorry."])
def test_a_gate_does_not_pass_where_the_reference_is_never_right(gate, text):
    noise = random.Random(0)
    with ScriptedModel(lambda _: Reply(text, reasoning_tokens=noise.randint(550, 650))) as model:
        code, result = gate(model, model, "math")
    assert (code, result["accuracy"]["result"], result["calls_needed"]) == (3, "inconclusive", None)
    assert result["spent"]["calls"] < 150 and any("cannot show" in note for note in result["notes"])


def test_a_candidate_cannot_pass_by_answers_that_cannot_be_graded(gate):
    doctor = Doctor()

    def evasive(request):
        reply = doctor(request)
        return Reply("Schwer zu sagen.\nBitte prüfen.", reasoning_tokens=600) if request.number % 2 else reply

    with ScriptedModel(evasive) as candidate, ScriptedModel(Doctor()) as reference:
        code, result = gate(candidate, reference)
    assert code == 3 and result["checkpoints"][0]["reason"].startswith("graded: 100% of the reference's")


def test_new_phrases_are_not_answered_from_the_cache(baseline, fresh_phrases, configure):
    configure("[probes]\nclean_samples = 2")
    folder = config_dir() / "phrases"
    folder.mkdir(parents=True)
    with ScriptedModel(Doctor()) as model:
        (folder / "de.toml").write_text('hypotheses = ["^zuerst"]')
        assert "provoked no self-check" in baseline(model)[1]
        (folder / "de.toml").write_text('self_checks = ["^moment,"]')
        fresh_phrases()
        code, out, _ = baseline(model, "--json")
        assert code == 0 and json.loads(out)["probes"][0]["self_checks"] > 10
        (folder / "de.toml").write_text('self_checks = ["^halt,"]')
        fresh_phrases()
        assert "unverified until `baseline --fresh`" in baseline(model)[1]


@pytest.mark.parametrize(
    ("thought", "is_known"),
    [
        (GERMAN, False),
        ("Primero calculo la dosis diaria y luego la divido entre las tres tomas del día.", False),
        ("まず一日の量を計算して、それから三回に分けます。", False),
        ("First the daily dose is worked out, and then it is split in three.", True),
        ("我先算出一天的用量，然后再分成三次，这样就可以了。", True),
    ],
)
def test_depth_is_unknown_in_a_language_with_no_phrases(thought, is_known):
    assert (depth.measure(thought) is not None) == is_known


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("utf-16"),
        lambda text: unicodedata.normalize("NFD", text).encode(),
        lambda text: ("sep=;\n" + text.replace("Frage;Antwort", "PROMPT ; Answer") + ";;;;\n").encode(),
        lambda text: text.replace(";", "\t").encode(),
    ],
)
def test_a_spreadsheet_reads_the_same_however_it_is_saved(saved, resave):
    assert read_set(saved).fixed == CLINIC.fixed
    saved.write_bytes(resave(TEXT))
    assert read_set(saved).fixed == CLINIC.fixed
    assert [probe.reading for probe in CLINIC.fixed[3:5]] == [
        "4000 international unit",
        "150 milliliter per hour",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Aufgabe;Ergebnis\nWie viel?;5", ":1: no column prompt, answer"),
        ("prompt,answer\nWie viel?,7,5", ":2: 3 cells under 2 columns"),
        ("prompt,answer\nA?,1\nB?,", ":3: the answer must be one line"),
        ("prompt,answer\nWhen?,03/04/2026", ":2: 03/04/2026 could be 2026-04-03 or 2026-03-04"),
        ("prompt,answer,tolerance\nHow much?,5 mg,1 ml", ":2: the tolerance '1 ml' does not fit"),
        ("prompt,answer,domain\nA?,1,tax\nB?,2,law", ":3: a second domain"),
        ('prompt,answer\n"A 5 inch?,1\nB?,2\nC 3 inch"?,3', ":2: a quote opens in this row"),
        ("prompt,answer\n", "no probes"),
    ],
)
def test_a_bad_spreadsheet_names_line_and_cause(saved, text, message):
    saved.write_text(text)
    with pytest.raises(InputError) as raised:
        read_set(saved)
    assert message in str(raised.value)


@given(st.text('ab?;,"\n|1.%/ ', max_size=60))
def test_any_spreadsheet_is_shown_or_refused(cli, saved, text):
    saved.write_text(f"prompt;answer;tolerance\n{text}")
    code, out, error = cli("probes", saved)
    assert (code, "Answer: " in out) == (0, True) or (code, saved.name in error) == (2, True), error


def test_toml_takes_a_list_a_tolerance_and_a_bare_decimal_in_german(tmp_path):
    entry = '{id = 1, prompt = "Wie viel?", answer = [1.125, "9/8"], tolerance = 0.001}'
    (tmp_path / "s.toml").write_text(f'domain = "math"\nlanguage = "DE"\nprobe = [{entry}]')
    [probe] = read_set(tmp_path / "s.toml").fixed
    assert [probe.grade(f"ANSWER: {answer}").correct for answer in ("1,1255", "1125")] == [True, False]


def session_about(text):
    return open_subject(
        Conversation.of([{"role": "user", "content": text}]), "http://127.0.0.1:1/v1", "m", None
    )


def test_an_installed_set_is_found_by_its_own_words():
    user_folder().mkdir(parents=True)
    shutil.copy(EXAMPLE, user_folder())
    clinical = (
        "Die Patientin hat eine Clearance von 40 und ein Kreatinin von 1,9. Welche Einzeldosis erhalten wir?"
    )
    assert match_set(session_about(clinical), None, None).probe_set.name == "dosierung"
    other = "Wir entscheiden morgen, welchem Lieferanten wir den gleichen Auftrag verteilt geben."
    assert match_set(session_about(other), None, None).basis == "by default"


def test_a_session_can_have_several_domains():
    both = session_about(
        "The patient sued over the dose of that drug; the court found the defendant's liability."
    )
    assert "also looks like medical work" in match_set(both, None, None).caveat
    chosen = match_set(both, "medical", "legal, medical")
    assert (chosen.mismatched, "also looks like legal" in chosen.caveat) == (False, True)


def test_an_all_clear_in_one_domain_leaves_a_drift_in_another():
    def probed(time, domain, verdict):
        return ProbeResult(
            session="s", id=str(time), time=time, domain=domain, length=Measurement(verdict=verdict)
        )

    results = [probed(1, "medical", "drift"), probed(2, "legal", "steady"), probed(3, "medical", "steady")]
    assert [current_probe(Session("s", results[:count])).time for count in (2, 3)] == [1, 3]


@pytest.mark.parametrize("name", ["legal", EXAMPLE])
def test_generated_work_is_of_the_sets_domain_and_grows_from_one_start(name):
    probe_set = open_set(name)
    short, long = (contexts.generated([turns], (), 0, probe_set) for turns in (5, 50))
    assert long.messages[:10] == short.messages and len(long.messages) == 100
    text = "\n".join(block.text for block in long.blocks)
    assert not any(probe.prompt in text for probe in probe_set.probes(1, 0))
    if not probe_set.fixed:
        assert match_set(session_about(text[-3500:]), None, None).probe_set.domain == "legal"
    assert contexts.turns_for(contexts.generated((), [9000], 0, probe_set), [9000], None)[0] > 10
