"""Replacing methods of a module once it is imported, and putting them back."""

import functools
from collections.abc import Callable
from typing import Any

import wrapt

from .safety import Shield

Method = Callable[..., Any]
_patching = Shield("instrumenting an SDK")


class Patches:
    def __init__(self) -> None:
        self._made: list[tuple[type, str, Method, Method]] = []
        self._undone = False

    def on_import(self, module: str, wrappers: dict[str, Callable[[Method], Method]]) -> None:
        """`wrappers` are by "Class.method". The module is not imported for this."""

        def patch(loaded: Any) -> None:
            if self._undone:
                return
            for place, wrap in wrappers.items():
                with _patching:
                    owner, name = place.split(".")
                    self._replace(getattr(loaded, owner), name, wrap)

        library: Any = wrapt
        library.register_post_import_hook(patch, module)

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
