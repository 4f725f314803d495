"""Every test gets an empty environment and a fresh home, so it finds no real session, key or endpoint."""

import gc
import os
import random
import signal
from pathlib import Path

import certifi
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

import tests.rig.tools  # noqa: F401 - notes the real environment before any test empties it
from tests.rig.noise import SEED

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A shell starts a background job with Ctrl-C ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
gc.set_threshold(100_000)  # Importing the SDKs makes millions of objects, and little garbage.

QUICK_START = Path(__file__).parent / "rig" / "quick_start"
KEPT = ("PATH", "PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Tests spend part of their time waiting for other processes, which one more worker makes use of."""
    return os.cpu_count() + 1


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk through all that the SDKs have loaded.


def pytest_sessionfinish():
    gc.freeze()  # Or pytest ends with full collections, which take seconds.


@pytest.fixture(scope="session", autouse=True)
def same_examples_in_any_order():
    """Hypothesis mixes in constants of the loaded modules, and those depend on the tests run before."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(providers, "_get_local_constants", lambda: providers._local_constants)
        yield


@pytest.fixture(scope="session")
def one_certificate(tmp_path_factory):
    """Each HTTP client loads every trusted certificate when it is made, and tests of TLS bring their own."""
    first, end, _ = Path(certifi.where()).read_text().partition("-----END CERTIFICATE-----\n")
    path = tmp_path_factory.mktemp("trusted") / "certificate.pem"
    path.write_text(first + end)
    return path


@pytest.fixture(autouse=True)
def home(tmp_path_factory, one_certificate, request):
    """The test's HOME. DRIFTSCOPE_HOME is its `driftscope` folder, and the OTLP listeners take free ports."""
    folder = tmp_path_factory.mktemp("home")
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update({name: before[name] for name in KEPT if name in before})
    os.environ.update(
        HOME=str(folder),
        DRIFTSCOPE_HOME=str(folder / "driftscope"),
        DRIFTSCOPE_OTLP_GRPC="127.0.0.1:0",
        DRIFTSCOPE_OTLP_HTTP="127.0.0.1:0",
        TMUX_TMPDIR=str(folder),
        SSL_CERT_FILE=str(one_certificate),
        LANG="C.UTF-8",
    )
    if not request.node.get_closest_marker("outside"):
        os.environ["PYTHONPATH"] = str(QUICK_START)
    yield folder
    os.environ.clear()
    os.environ.update(before)


class SeededRandom(random.Random):
    def __init__(self):
        super().__init__(SEED)


@pytest.fixture(autouse=True)
def same_probes_each_run(monkeypatch):
    """The product draws its probes from the system's randomness. In another process, set `[probes] seed`."""
    monkeypatch.setattr(random, "SystemRandom", SeededRandom)


@pytest.fixture
def configure(home):
    """Writes the test's config.toml."""

    def write(text):
        (home / "driftscope").mkdir(exist_ok=True)
        (home / "driftscope" / "config.toml").write_text(text)

    return write


@pytest.fixture
def cli(capsys):
    """Runs a command in this process and returns (exit code, stdout, stderr)."""
    from driftscope.cli.main import main

    def run(*arguments):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return (code, *capsys.readouterr())

    return run
