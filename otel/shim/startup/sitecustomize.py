"""Switches the shim on as Python starts, then runs the `sitecustomize` that this one hides."""

import importlib.machinery
import importlib.util
import os
import site
import sys
from pathlib import Path


def _run_hidden() -> None:
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def _instrument() -> None:
    # After `pipx install` the program's Python lacks driftscope. One of the same version can borrow it.
    tag, _, lender = os.environ.get("DRIFTSCOPE_RUN_FROM", "").partition(":")
    if importlib.util.find_spec("driftscope") is None and tag == sys.implementation.cache_tag:
        site.addsitedir(lender)
    try:
        importlib.import_module("driftscope.otel").instrument()
    except Exception as error:
        print(
            f"driftscope: not recording; install driftscope for {sys.executable} ({error})", file=sys.stderr
        )


sys.path[:] = [entry for entry in sys.path if entry != str(Path(__file__).parent)]
_run_hidden()
_instrument()
