"""Replacing methods of a module once it is imported, and putting them back."""

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

import wrapt

from .safety import Shield

Method = Callable[..., Any]
_patching = Shield("instrumenting an SDK")


class Patches:
    def __init__(self, on_failure: Callable[[str], None]) -> None:
        """`on_failure` is given the package that could not be patched."""
        self._on_failure = on_failure
        self._made: list[tuple[type, str, Method, Method]] = []
        self._undone = False

    def when_imported(self, module: str, then: Callable[[], None]) -> None:
        """The module is not imported for this."""

        def hook(_loaded: Any) -> None:
            if not self._undone:
                with _patching:
                    then()

        library: Any = wrapt
        library.register_post_import_hook(hook, module)

    def on_import(
        self, module: str, wrappers: Mapping[str, Callable[[Method], Method]], optional: bool = False
    ) -> None:
        """`wrappers` are by "Class.method". Those that are `optional` may be missing from the module."""

        def patch() -> None:
            for place, wrap in wrappers.items():
                owner_name, name = place.split(".")
                owner = getattr(sys.modules[module], owner_name, None)
                if owner and name in vars(owner):
                    self._replace(owner, name, wrap)
                elif not optional:
                    self._on_failure(module.partition(".")[0])

        self.when_imported(module, patch)

    def _replace(self, owner: type, name: str, wrap: Callable[[Method], Method]) -> None:
        original = vars(owner)[name]
        wrapper = functools.wraps(original)(wrap(original))
        setattr(owner, name, wrapper)
        self._made.append((owner, name, original, wrapper))

    def undo(self) -> None:
        """A wrapper that someone else has wrapped since must stay, and only passes calls on."""
        self._undone = True
        for owner, name, original, wrapper in self._made:
            if vars(owner)[name] is wrapper:
                setattr(owner, name, original)
