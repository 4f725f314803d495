"""Dialogs: agreeing to a plan, and reading a longer text."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult, SuspendNotSupported
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.events import Key
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static

from ..core import editor
from ..core.errors import InputError
from ..core.userfiles import read_text
from .cells import key_hints, lines, plain


class Dialog(ModalScreen[bool | str]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,n", "dismiss(False)", "Close")]

    def __init__(self, title: str, body: Text | Sequence[str], keys: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self._title = title
        self._keys = keys
        self.body = body if isinstance(body, Text) else lines([plain(line) for line in body])

    def compose(self) -> ComposeResult:
        with _box(self._title, self._keys), VerticalScroll():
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
        others: Sequence[tuple[str, str]] = (),
    ) -> None:
        """`others` are the keys and names of other choices. Each closes the dialog with its key."""
        more = [*others, *([("e", "edit")] if editable else [])]
        super().__init__(title, body, [("y", "go ahead"), *more, ("↑↓", "scroll"), ("esc", "cancel")])
        self._editable = editable
        self._other_keys = [key for key, _ in others]

    def on_key(self, event: Key) -> None:
        if event.key in self._other_keys:
            event.stop()
            self.dismiss(event.key)

    def on_mount(self) -> None:
        # On a small screen they would cover what is being agreed to.
        self.app.clear_notifications()  # pyright: ignore[reportUnknownMemberType]

    def action_edit(self) -> None:
        if self._editable is None:
            return
        try:
            with self.app.suspend():  # pyright: ignore[reportUnknownMemberType]
                failure = editor.edit(self._editable)
            edited = f"As edited:\n\n{read_text(self._editable)}"
        except (SuspendNotSupported, InputError) as error:
            edited = f"Could not edit {self._editable}: {error}"
        else:
            # An editor may save the file and then fail, and it is the file that is sent.
            edited = f"Note: {failure}.\n\n{edited}" if failure else edited
        self.query_one("#body", Static).update(lines([plain(edited), Text("\nAs first shown:\n"), self.body]))


class Picker(ModalScreen[int]):
    """Closes with the place of the entry that was picked, or with None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", "Back")]

    def __init__(self, title: str, entries: Sequence[str], current: int) -> None:
        super().__init__()
        self._title = title
        self._list = OptionList(*map(plain, entries))
        self._list.highlighted = current

    def compose(self) -> ComposeResult:
        with _box(self._title, [("↑↓", "move"), ("enter", "choose"), ("esc", "back")]):
            yield self._list

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_index)


def _box(title: str, keys: Sequence[tuple[str, str]]) -> Vertical:
    box = Vertical(id="dialog")
    box.border_title = plain(title)
    box.border_subtitle = key_hints(keys)
    return box
