"""Inputs for parsers: valid samples with a few stretches replaced, which get further than random text."""

from hypothesis import strategies as st


@st.composite
def mangled(draw, samples, pieces):
    text = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(1, 3))):
        start, cut = draw(st.integers(0, len(text))), draw(st.sampled_from([0, 0, 1, 4, 20]))
        text = text[:start] + draw(st.sampled_from(["", *pieces]) | st.text(max_size=3)) + text[start + cut :]
    return text


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=4,
)


@st.composite
def altered(draw, value, values=JSON):
    """A copy of a JSON value with one part of it replaced."""
    if not (isinstance(value, dict | list) and value) or draw(st.integers(0, 9)) == 9:
        return draw(values)
    key, copy = (
        draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value))))),
        value.copy(),
    )
    copy[key] = draw(altered(value[key], values))
    return copy
