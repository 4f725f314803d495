"""Strategies for files that people write: well formed enough to get past the syntax, with any values."""

import tomlkit
from hypothesis import strategies as st

_SCALARS = st.one_of(st.text(max_size=12), st.integers(-9, 10**18), st.floats(), st.booleans())
VALUES = (
    _SCALARS | st.lists(_SCALARS, max_size=2) | st.dictionaries(st.text(max_size=3), _SCALARS, max_size=1)
)


def tables(usual):
    """The usual keys, of which one may have another value, or be joined by an unknown one."""
    change = st.dictionaries(st.sampled_from([*usual, "other"]), VALUES, max_size=1)
    return st.builds(dict.__or__, st.fixed_dictionaries(usual), change)


def toml_files(usual):
    return tables(usual).map(lambda table: tomlkit.dumps(table).encode())
