import pytest

from driftscope.probes.domains import catalog
from driftscope.probes.matching import infer_domains, match_set
from tests.probes import solvers
from tests.probes.fakes import Fake, conversation

KINDS = [(domain, name) for domain in catalog.DOMAINS for name in catalog.names(domain)]


@pytest.mark.parametrize(("domain", "name"), KINDS)
def test_an_independent_solver_gets_the_answer_from_the_prompt_alone(domain, name):
    solve = solvers.program if domain == "code" else getattr(solvers, name)
    sizes = []
    for difficulty in range(1, 6):
        probes = [
            catalog.generate(domain, name, difficulty, seed) for seed in range(12 if difficulty < 5 else 5)
        ]
        for probe in probes:
            assert str(solve(probe.prompt.rpartition("\n")[0])) == probe.answer, probe.prompt
            assert probe.grade(probe.trace).correct
            assert probe.self_check
            assert catalog.find(f"Earlier text.\n{probe.question}") == probe
        assert len({probe.answer for probe in probes}) > 1
        sizes.append(sum(len(probe.trace) for probe in probes) / len(probes))
    assert sizes[0] < sizes[2] < sizes[4]


def test_there_are_six_domains_of_eight():
    assert [len(kinds) for kinds in catalog.DOMAINS.values()] == [8] * 6


@pytest.mark.parametrize(
    ("text", "domain"),
    [
        ("The patient takes 40 mg; is that dose safe with renal failure?", "medical"),
        ("Does the statute let the plaintiff appeal after tolling?", "legal"),
        ("Fix the bug in src/app.py so that pytest passes, then commit", "code"),
        ("Load the CSV dataset and give median revenue by cohort", "data"),
        ("Prove the lemma for every prime integer", "math"),
        ("Solve this puzzle: deduce from the clues who is the knave", "logic"),
        ("Write a poem about my patient cat", None),
    ],
)
def test_domain_inference(text, domain):
    assert infer_domains(conversation(text=text)) == ([domain] if domain else [])


def test_an_unclear_domain_is_said_to_be_unclear_but_a_coding_agent_codes():
    assert "unclear" in match_set(Fake(), None, None).caveat
    assert match_set(Fake(tool_domain="code"), None, None).probe_set.domain == "code"
