"""A widget whose text is drawn for its current size, and repainted only when it differs."""

from collections.abc import Callable

from rich.text import Text
from textual.widgets import Static

from ...core.text import one_line

Draw = Callable[[int, int], Text]


class Drawn(Static):
    def __init__(self, title: str = "", id: str | None = None, classes: str | None = None) -> None:
        super().__init__(markup=False, id=id, classes=classes)
        self._title = ""
        self.retitle(title)
        self._draw: Draw = lambda _width, _height: Text()
        self._text = Text()

    def retitle(self, title: str) -> None:
        if title != self._title:
            self._title, self.border_title = title, Text(one_line(title))

    def show(self, draw: Draw) -> None:
        self._draw = draw
        if not self.size.width:
            return
        text = draw(self.size.width, self.size.height)
        if text != self._text or text.style != self._text.style:
            self._text = text
            height = self.styles.height
            self.update(text, layout=height is None or height.is_auto)

    def on_resize(self) -> None:
        self.show(self._draw)
