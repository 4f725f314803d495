import pytest

from driftscope.core.store import Store
from driftscope.probes.lab import Lab


@pytest.fixture
def store():
    with Store.open() as opened:
        yield opened


@pytest.fixture
def settings(configure):
    """Writes a [probes] table, with a fixed seed and no waiting between retries."""

    def write(*lines):
        configure("\n".join(["[probes]", "seed = 1", "backoff = 0", *lines]))

    write()
    return write


@pytest.fixture
def lab(store, settings):
    return lambda subject, **options: Lab(subject, store, **{"domain": "math"} | options)
