"""Dialogs: agreeing to a plan, and reading a longer text."""

import os
import shlex
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult, SuspendNotSupported
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.events import Key
from textual.screen import ModalScreen
from textual.widgets import Static

from ..core.errors import InputError
from ..core.userfiles import read_text
from .cells import lines, plain


class Dialog(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,n", "dismiss(False)", "Close")]

    def __init__(self, title: str, body: Text | Sequence[str], keys: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self._title = title
        self._keys = keys
        self.body = body if isinstance(body, Text) else lines([plain(line) for line in body])

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as box:
            box.border_title = plain(self._title)
            box.border_subtitle = Text("  ").join(
                Text.assemble((key, "bold blue"), f" {label}") for key, label in self._keys
            )
            with VerticalScroll():
                yield Static(self.body, id="body", markup=False)


class Notice(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,question_mark", "dismiss(False)", "Close"),
        Binding("y", "copy", "Copy"),
    ]

    def __init__(self, title: str, body: Text | Sequence[str], copy: Callable[[str], None]) -> None:
        super().__init__(title, body, [("↑↓", "scroll"), ("y", "copy"), ("esc", "close")])
        self._copy = copy

    def action_copy(self) -> None:
        self._copy(self.body.plain)


class Confirm(Dialog):
    """Only `y` agrees. Enter does not, so that a key pressed in haste spends nothing."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)", "Go ahead"),
        Binding("e", "edit", "Edit"),
    ]

    def __init__(
        self,
        title: str,
        body: Sequence[str],
        editable: Path | None = None,
        other: tuple[str, str] | None = None,
    ) -> None:
        """`other` is the key and the name of another choice, which closes the dialog with None."""
        more = [*([other] if other else []), *([("e", "edit")] if editable else [])]
        super().__init__(title, body, [("y", "go ahead"), *more, ("↑↓", "scroll"), ("esc", "cancel")])
        self._editable = editable
        self._other_key = other and other[0]

    def on_key(self, event: Key) -> None:
        if event.key == self._other_key:
            event.stop()
            self.dismiss(None)

    def on_mount(self) -> None:
        # On a small screen they would cover what is being agreed to.
        self.app.clear_notifications()  # pyright: ignore[reportUnknownMemberType]

    def action_edit(self) -> None:
        if self._editable is None:
            return
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        try:
            command = [*shlex.split(editor), str(self._editable)]
            with self.app.suspend():  # pyright: ignore[reportUnknownMemberType]
                failure = _run(command)
            edited = failure or f"As edited:\n\n{read_text(self._editable)}"
        except (SuspendNotSupported, ValueError, InputError) as error:
            edited = f"Could not edit {self._editable}: {error}"
        self.query_one("#body", Static).update(lines([plain(edited), Text("\nAs first shown:\n"), self.body]))


def _run(command: list[str]) -> str | None:
    """Raises nothing, because an error while suspended would leave the screen switched off."""
    try:
        subprocess.run(command, check=False)
    except OSError as error:
        return f"Could not start {command[0]}: {error.strerror}. Set EDITOR."
    return None
