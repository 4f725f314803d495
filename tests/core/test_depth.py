import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftscope.core import depth
from driftscope.core.depth import measure, repetition
from driftscope.core.records import Depth


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Maybe the cache is stale. Alternatively, the key differs.", Depth(hypotheses=2)),
        ("Wait, let me double-check that.", Depth(self_checks=1)),
        ("But wait, maybe there is a shorter way.", Depth(hypotheses=1)),
        ("I remember that a mean is a sum. That is another way to see it.", Depth()),
        ("The protocol says to halve it. That was a mistake. It checks out.", Depth(0, 1, 1, 1)),
        ("WAIT. Is that right?", Depth(self_checks=2)),
        ("That won’t work. Let me start over.", Depth(abandoned=2)),
        ("As I said before, it is even. The user asked for two.", Depth(references=2)),
        ("也许是缓存的问题。等等，我再检查一下。不对，换个思路。之前提到过这一点。", Depth(1, 1, 1, 1)),
        ("We await, then wait for the lock. The waiter waits.", Depth()),
        ("The maybe_result and maybe(x) are names.", Depth()),
        ("```python\n# maybe wait, let me check\n```\nDone.", Depth()),
        ("An unclosed block:\n```\nmaybe this is code", Depth()),
        ("The flag `maybe` is set.", Depth()),
        ('The log says "wait, maybe retry" and stops.', Depth(references=1)),
        ("It printed “let me check”.", Depth()),
        ("> Wait, maybe not.\nFine.", Depth()),
        ("有苹果、香蕉等等。", Depth()),
        ("", Depth()),
    ],
)
def test_counts_sentences_of_thinking_only(text, expected):
    assert measure(text) == expected


@given(st.text(st.characters(exclude_characters="`~")))
def test_whatever_is_in_a_code_block_is_not_thinking(code):
    assert measure(f"Maybe so.\n```\n{code}\n```\n") == Depth(hypotheses=1)


@given(st.text(min_size=1), st.integers(1, 60))
def test_repetition_is_a_share(text, times):
    share = repetition(text * times)
    assert share is None or 0 <= share <= 1


def test_loops_are_told_from_long_thought():
    assert repetition("I will now run the tests. " * 40) > 0.9
    assert repetition("Let me think. " + "go on and " * 100) > 0.8
    assert repetition(" ".join(f"Step {n} gives {n * n}." for n in range(100))) < 0.1
    assert repetition("Short. Short. Short.") is None


def test_a_user_adds_a_language(home):
    folder = home / "driftscope" / "phrases"
    folder.mkdir(parents=True)
    (folder / "de.toml").write_text('hypotheses = ["{vielleicht|womöglich}"]', encoding="utf-8-sig")
    depth._phrases.cache_clear()
    try:
        assert measure("Womöglich ist es der Cache.") == Depth(hypotheses=1)
    finally:
        depth._phrases.cache_clear()
