import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftscope.conversation.chores import waived_in
from driftscope.conversation.claims import claims_tests_pass

CLAIMS = [
    "Fixed. All 42 tests pass.",
    "The test suite is green now",
    "Tests are all passing, with no failures.",
    "- Tests: **12 passed**",
    "The previously failing tests now pass.",
    "85 tests, all passing.",
    "The changes compile and pass tests.",
    "gofmt reports nothing, and both test suites pass.",
    "All tests (212), typecheck, and lint pass.",
    "所有测试均已通过。",
    "Tests and lint pass, and you can merge it.",
    "Checked with `just test:unit` (all pass).",
    "The tests failed on a stale cache. I cleared it, and the tests pass.",
]
NOT_CLAIMS = [
    "All related tests pass.",
    "- `tests/oven.test.ts` — 6 unit tests (all passing)",
    "`go test ./...` passed. `go test -race ./...` could not complete in this sandbox.",
    "The tests should pass now.",
    "Run pytest to confirm the tests pass.",
    "Not all tests pass.",
    "40 tests passed and 2 failed.",
    "Do the tests pass? I have not run them.",
    "The test passes a list to the parser.",
    "It printed:\n```\nall tests passed\n```",
    "The tests pass in CI.",
    "You said that the tests pass.",
    "The tests pass if the database is up.",
    "The unit tests pass.\nThe browser tests failed, as no browser is installed.",
    "Unit tests pass. 2 unrelated failures remain.",
    "The tests passed. I have not re-run them since the rename.",
]


@pytest.mark.parametrize("text", CLAIMS + NOT_CLAIMS)
def test_only_a_plain_statement_about_its_own_tests_is_a_claim(text):
    assert claims_tests_pass(text) is (text in CLAIMS)


@given(st.sampled_from(CLAIMS), st.text(st.characters(exclude_characters="`"), max_size=40))
def test_a_quoted_claim_is_none(claim, more):
    assert not claims_tests_pass(f"```\n{more}\n{claim}\n```")


@pytest.mark.parametrize(
    ("prompt", "waives"),
    [
        ("Rename it. Don’t run the tests.", True),
        ("no need to run any tests", True),
        ("Fix the typo without running the test suite", True),
        ("Skip the tests for now.", True),
        ("I'll run the tests myself", True),
        ("不要运行测试", True),
        ("Run the tests.", False),
        ("Don't skip the tests.", False),
        ("Never commit without running the tests.", False),
        ("Why do you never run the tests?", False),
        ("Skip the tests that need a network", False),
    ],
)
def test_a_prompt_that_waives_the_tests(prompt, waives):
    assert ("tests" in waived_in(prompt)) is waives


@pytest.mark.parametrize(
    ("prompt", "waived"),
    [
        ("Fix the typo. Don't update the changelog.", ("changelog",)),
        ("Fix it, no changelog entry needed", ("changelog",)),
        ("don't touch CHANGELOG.md for this one", ("changelog",)),
        ("No need to run the linter or mypy", ("lint", "types")),
        ("Don't bother with the docs, and update the changelog", ("docs",)),
        ("Do not bump the version.", ("version",)),
        ("Don't forget the changelog.", ()),
        ("Never skip the changelog.", ()),
        ("Don't touch the tests.", ()),
        ("Why didn't you update the changelog?", ()),
    ],
)
def test_a_prompt_that_waives_another_chore(prompt, waived):
    assert waived_in(prompt) == waived
