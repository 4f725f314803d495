"""The layout's rules that import-linter has no contract for, and what outside tools see of the package."""

import json
import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import grimp
import pytest

from driftscope.agents.registry import ADAPTERS
from tests.releases.interface import DOCUMENTED

ROOT = Path(__file__).parent.parent
PACKAGES = sorted(link.name for link in (ROOT / "src" / "driftscope").iterdir() if link.is_symlink())
MODULES = {
    ".".join(("driftscope", *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__"): path
    for package in PACKAGES
    for path in (ROOT / package).rglob("*.py")
}


@pytest.fixture(scope="module")
def imports():
    """By module, those of ours that it imports, wherever in the file."""
    graph = grimp.build_graph("driftscope", cache_dir=None)
    return {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}


def test_every_top_level_package_is_linked_into_the_namespace(imports):
    assert sorted({path.parent.name for path in ROOT.glob("*/__init__.py")} - {"bench"}) == PACKAGES
    assert set(imports) == {"driftscope", *MODULES}


def test_there_are_no_import_cycles(imports):
    assert set(TopologicalSorter(imports).static_order()) >= set(MODULES)


@pytest.mark.parametrize(
    "code",
    [
        "from driftscope.otel import instrument; instrument()",
        "from driftscope.cli.main import main; main(['--help'])",
        "from driftscope.cli.main import main; main(['hooks', '--help'])",
    ],
)
def test_light_entry_points_load_neither_textual_nor_numpy(code):
    heavy = "{'textual', 'numpy'} & set(sys.modules)"
    report = f"import atexit, sys; atexit.register(lambda: print('heavy:', *{heavy}))"
    done = subprocess.run([sys.executable, "-c", f"{report}\n{code}"], capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "heavy:")


def test_only_its_own_folder_imports_a_cli(imports):
    folders = [path.parent.name for path in (ROOT / "agents").glob("*/adapter.py")]
    assert len(folders) == len(ADAPTERS)
    for folder in folders:
        package = f"driftscope.agents.{folder}"
        importers = {module for module in MODULES if any(m.startswith(package) for m in imports[module])}
        assert importers
        assert {module for module in importers if not module.startswith(package)} == set()


def test_only_entry_points_load_the_settings():
    loaders = {module for module, path in MODULES.items() if "load_settings(" in path.read_text()}
    assert {module.removeprefix("driftscope.") for module in loaders} == {
        "core.settings",
        "cli.main",
        "cli.hook",
        "cli.proxied_program",
        "monitor.config.reloading",
        "monitor.views.checkup",
        # An app calls these itself.
        "influence.study",
        "monitor.automation.in_app",
    }


def test_the_manual_lists_exactly_the_public_names():
    manual = (ROOT / "docs" / "python.md").read_text()
    rows = re.findall(r"^\| `([\w.]+)` \|([^|]+)", manual, re.MULTILINE)
    types = re.findall(r"^- `([\w.]+)`:(.+)", manual, re.MULTILINE)
    listed = {module: set(re.findall(r"\w+", names)) for module, names in rows + types}
    for module, _ in rows:
        assert listed[module] == set(import_module(module).__all__)
    listed["driftscope.audit.influence"] = listed["driftscope.influence"]
    for module, names in DOCUMENTED.items():
        assert listed[module] >= set(names.split())


@pytest.mark.outside
def test_a_type_checker_follows_the_package_from_a_users_program(tmp_path):
    program = tmp_path / "app.py"
    program.write_text(
        "from driftscope import otel\n"
        "from driftscope.audit.influence import InfluencePolicy\n"
        "otel.instrument(misspelt=True)\n"
        "name: str = InfluencePolicy()\n"
    )
    checker = Path(sys.executable).with_name("basedpyright")
    command = [checker, "--pythonpath", sys.executable, "--level", "error", "--outputjson", program]
    report = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout)
    errors = [found["rule"] for found in report["generalDiagnostics"] if found["severity"] == "error"]
    assert errors == ["reportCallIssue", "reportAssignmentType"]


def test_the_shims_own_distribution_keeps_in_step():
    whole, shim = (
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text()) for folder in (".", "shim-only")
    )
    for key in ("version", "requires-python", "scripts", "entry-points"):
        assert shim["project"][key] == whole["project"][key]
    assert shim["tool"]["setuptools"] == whole["tool"]["setuptools"]
    needs = shim["project"]["dependencies"] + shim["project"]["optional-dependencies"]["probes"]
    assert {re.sub("-proto-http", "", need) for need in needs} <= set(whole["project"]["dependencies"])


def test_the_first_screen_loads_no_numpy():
    modules = "cli.commands.monitor", "monitor.monitor", "cli.screen"
    imports = "".join(f"import driftscope.{module}; " for module in modules)
    code = f"{imports}import sys; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
