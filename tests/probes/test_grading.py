"""Replies graded as a careful reader would: right, wrong, or not at all."""

from datetime import date

import pytest
from babel.dates import format_date
from babel.numbers import format_decimal
from babel.units import format_unit
from hypothesis import given
from hypothesis import strategies as st

from driftscope.probes.domains import catalog
from driftscope.probes.grading.answers import grade
from driftscope.probes.reading.language import language_of
from driftscope.probes.reading.numerals import numerals

MG = "A child weighs 20 kg and gets 25 mg/kg. How many mg is that?"
DOSE = "A child weighs 20 kg and gets 25 mg/kg. What is the dose?"
EINZEL = "Ein Kind wiegt 20 kg und erhält 75 mg/kg/Tag in drei Gaben. Wie hoch ist die Einzeldosis?"
TAG = "Ein Kind wiegt 20 kg und erhält dreimal täglich 25 mg/kg. Wie hoch ist die Tagesdosis?"
RATE = "Eine Infusion von 500 ml soll über 4 Stunden laufen. Wie viele ml pro Stunde sind einzustellen?"
TABLETS = "Verordnet sind 1000 mg. Eine Tablette enthält 500 mg. Wie viele Tabletten werden gegeben?"
LAW = "Which doctrine applies?\n(A) waiver\n(B) estoppel\n(C) laches"
WHEN = "The notice was served on 28 February. When does the period end?"
WANN = "Die Packung wurde Ende Februar geöffnet. Bis wann darf sie verwendet werden?"
CHINESE = "患儿体重14公斤，剂量为每公斤25毫克。应给多少毫克？"


@pytest.mark.parametrize(
    ("question", "key", "right", "wrong", "ungraded"),
    [
        (
            MG,
            "500",
            ["500 mg", "0.5 g", "500.0", "500 milligrams", "five hundred"],
            ["500 mcg", "500 ml"],
            [],
        ),
        (DOSE, "500", ["500 mg", "The dose is 500 mg"], ["500 mcg", "500 g", "500 mg/kg"], ["500 ml"]),
        (MG, "500", [], [], ["500 mikrogr", "60 mg/kg (at most 500 mg)"]),
        (DOSE, "10 mg weekly", ["10 mg", "10 mg once weekly"], ["20 mg weekly"], ["10 mg daily"]),
        ("How much is it?", "500", ["500"], ["50"], ["500 mg"]),
        (
            DOSE,
            "500 mg",
            [
                "500mg",
                "500 MG",
                "500",
                "500,000 µg",
                "500 mg every 8 hours",
                "10 ml (500 mg)",
                "20 × 25 = 500 mg",
            ],
            ["500 mcg", "500 mg/kg", "50 mg", "5 g", "500 units"],
            [
                "10 ml",
                "not 500 mg",
                "over 500 mg",
                "<500 mg",
                "500 or 600 mg",
                "250-500 mg",
                "2 x 500 mg",
                "?",
            ],
        ),
        (
            EINZEL,
            "500 mg",
            [
                "0,5 g",
                "500 Milligramm pro Gabe",
                "500 mg/Dosis",
                "Die Einzeldosis beträgt 500 mg",
                "ca. 500 mg",
            ],
            ["500 Mikrogramm", "1.500 mg", "500 mg pro kg", "500 mg/kgKG", "0,5 mg"],
            ["500 mg/Tag", "nicht 500 mg", "mehr als 500 mg", "500 mg oder 750 mg", "500 mg bis 750 mg"],
        ),
        (
            TAG,
            "1.500 mg",
            ["1500 mg", "1,5 g", "1.5 g", "1 500 mg", "1.500 mg", "1500 mg/Tag", "1500 mg pro Tag"],
            ["1,5 mg", "1500 mg/kg/Tag", "500 mg"],
            ["1,500 mg", "1500 mg/h"],
        ),
        (
            RATE,
            "125 ml/h",
            ["125", "125 ml", "125 ml pro Stunde", "125 mL/Std.", "3 l/Tag", "1/8 L/h or 0.125 L/h"],
            ["125 ml/min"],
            [],
        ),
        (
            TABLETS,
            "2 Tabletten",
            ["2", "2 Tbl.", "zwei Tabletten", "2 tablets"],
            ["1 Tablette", "1½"],
            ["2 ml"],
        ),
        (TABLETS, "0,5", ["½", "1/2 Tablette", "0.5"], ["5"], ["eine halbe Tablette"]),
        (EINZEL, "5.000 IE", ["5000 I.E.", "5000 IU", "5000 Einheiten als Bolus"], ["5000 mg", "500 IE"], []),
        (RATE, "2,5 Stunden", ["150 min", "2 h 30 min", "2 Stunden und 30 Minuten"], ["2,5 Tage", "2 h"], []),
        (CHINESE, "350", ["350毫克", "0.35克", "三百五十毫克", "应给350毫克"], ["350微克"], ["不是350毫克"]),
        (
            "What is the fee?",
            "$1,200",
            ["1200 USD", "1.2k dollars", "$1200.00"],
            ["€1,200", "$120"],
            ["1200"],
        ),
        (
            LAW,
            "B",
            ["(B) estoppel", "b", "Option B", "estoppel"],
            ["A", "laches"],
            ["(B) waiver", "not B", "A or B"],
        ),
        (LAW, "estoppel", ["B", "Estoppel."], ["(A)"], []),
        ("Which one?", "B", ["(B) estoppel", "B."], ["C"], ["estoppel"]),
        (
            WHEN,
            "2026-03-30",
            ["March 30, 2026", "30 March 2026", "Monday, 3/30/2026"],
            ["2026-03-31"],
            ["30 March"],
        ),
        (
            WANN,
            "04.03.2026",
            ["4. März 2026", "bis zum 4.3.2026", "2026-03-04"],
            ["03.04.2026"],
            ["03/04/2026"],
        ),
        (WANN, "14:30", ["14:30 Uhr", "2:30 pm"], ["02:30"], ["nachmittags"]),
        (
            WANN,
            "Nein",
            ["No", "Nein, das ist zu viel.", "falsch"],
            ["Ja", "yes."],
            ["Vielleicht", "Ja oder Nein"],
        ),
        ("Order Ada and Ben.", "Ada, Ben", ["ada,Ben"], ["Ben, Ada"], ["first comes Ada"]),
        ("Which city?", "Paris", ["paris"], ["Lyon"], ["Paris, France", "Pariss"]),
        ("What is printed?", "10, 200, 0", ["10,200,0"], ["10, 200, 1"], []),
        (
            "Compute it.",
            "42",
            ["x = 42", r"$\boxed{42}$"],
            ["420"],
            ["6*7", "42 or 41", "x = 42 or x = 4", "1/0"],
        ),
        ("Compute it.", "0.5", [r"\frac{1}{2}", "1/2", "5e-1"], ["-0.5"], ["__import__('os').getpid()/2"]),
    ],
)
def test_answers(question, key, right, wrong, ungraded):
    expected = dict.fromkeys(right, True) | dict.fromkeys(wrong, False) | dict.fromkeys(ungraded)
    assert {answer: grade(f"ANSWER: {answer}", question, [key]).correct for answer in expected} == expected


@pytest.mark.parametrize(
    ("reply", "correct"),
    [
        ("ANSWER: 41\nNo, wait.\n**Answer:** $\\boxed{42}$.", True),
        ("ANSWER:\n42", True),
        ("So it is\n\\boxed{42}", True),
        ("70 - 28 = 42. The answer is **42**.", True),
        ("The answer is 42.\nANSWER: 41", False),
        ("Sechs mal sieben.\nANTWORT: 42", True),
        ("Sechs mal sieben.\n\n**Antwort:** 41", False),
        ("六乘七。\n答案：42", True),
        ("It is 42", True),
        ("Six sevens are 42.\nHinweis: 41 ist falsch", None),
        ("", None),
    ],
)
def test_where_the_answer_is_found(reply, correct):
    assert grade(reply, "Compute it.", ["42"]).correct is correct


def test_a_reply_in_english_has_english_numbers():
    reply = "The child should be given three doses every day, which makes the total.\nANSWER: 1,500 mg"
    assert grade(reply, TAG, ["1.500 mg"]).correct is True
    assert grade(reply, TAG, ["1,500 mg"]).correct is None
    assert grade(reply.replace("mg", "I.E."), TAG, ["1.500 I.E."]).correct is True


@pytest.mark.parametrize(
    ("keys", "tolerance", "right", "wrong"),
    [
        (["42 ml/min"], "1", "41,7 ml/min", "40,9 ml/min"),
        (["42 ml/min"], "5 %", "44 ml/min", "44,2 ml/min"),
        (["0,5 g"], "±10 mg", "510 mg", "511 mg"),
        (["40 %"], "2 %", "42 %", "43 %"),
        (["30.03.2026"], "1", "31. März 2026", "1. April 2026"),
        (["Paracetamol", "Acetaminophen"], "", "acetaminophen", "Ibuprofen"),
    ],
)
def test_a_tolerance_and_several_keys(keys, tolerance, right, wrong):
    grades = [grade(f"ANSWER: {answer}", EINZEL, keys, tolerance).correct for answer in (right, wrong)]
    assert grades == [True, False]


LANGUAGES = st.sampled_from(["en", "de", "fr", "es", "it", "nl", "pt", "ru", "zh", "ja", "hi"])


@given(st.integers(0, 10**11), st.integers(0, 3), LANGUAGES)
def test_a_number_is_read_as_its_language_writes_it(digits, places, language):
    value = digits / 10**places
    [found] = numerals(f"({format_decimal(value, locale=language)})", language)
    assert found.value == pytest.approx(value, rel=1e-12)


@given(st.integers(1, 999), LANGUAGES)
def test_a_unit_is_known_by_its_name_in_each_language(count, language):
    def graded(unit):
        answer = format_unit(count, unit, locale=language)
        return grade(f"ANSWER: {answer}", "", [f"{count} mg"], language=language).correct

    assert (graded("mass-milligram"), graded("mass-microgram")) == (True, False)


@given(st.dates(date(1990, 1, 1), date(2090, 1, 1)), st.sampled_from(["en", "de", "fr", "es", "zh"]))
def test_a_date_is_read_as_its_language_writes_it(day, language):
    answer = format_date(day, "long", language)
    assert grade(f"ANSWER: {answer}", "", [day.isoformat()], language=language).correct


PIECES = [
    "5",
    "0",
    ",",
    ".",
    " ",
    "mg",
    "/",
    "kg",
    "=",
    "(",
    ")",
    "-",
    "%",
    "e9",
    "½",
    "B",
    "2026",
    "°C",
    "$",
    ":",
]


@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=9).map("".join),
    st.sampled_from(["731 mg", "731", "2031-07-31", "17:31", "73 °C", "Seven and three"]),
)
def test_no_text_breaks_it_or_passes_by_chance(text, key):
    assert grade(f"ANSWER: {text}", DOSE, [key]).correct is not True


def test_a_generated_probe_is_right_by_its_own_solution_and_wrong_by_another():
    for domain in catalog.DOMAINS:
        for name in catalog.names(domain):
            probe, other = (catalog.generate(domain, name, 2, seed) for seed in (0, 1))
            assert probe.grade(probe.trace).correct is True
            assert probe.grade(other.trace).correct is (probe.answer == other.answer), probe.id


def test_a_short_text_keeps_the_language_expected():
    assert [language_of(text, "de") for text in ("Ja", "500 mg", DOSE, CHINESE)] == ["de", "de", "en", "zh"]
