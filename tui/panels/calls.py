"""The lines of the table of calls."""

import time

from rich.text import Text

from ...core.records import Call
from ...monitor.wording import call_depth, call_kind, reasoning_count
from ..cells import FAINT, fit

_WIDTHS = (4, 8, 9, 9, 7, 7, 10)


def header(width: int) -> Text:
    return _cells(["TURN", "TIME", "KIND", "INPUT", "OUTPUT", "THINK", "H/C/A/R", "MODEL"], width, "")


def line(item: tuple[int, Call], width: int) -> Text:
    turn, call = item
    sizes = ["?" if count is None else f"{count:,}" for count in (call.input_tokens, call.output_tokens)]
    return _cells(
        [
            str(turn),
            time.strftime("%H:%M:%S", time.localtime(call.time)),
            call_kind(call),
            *sizes,
            reasoning_count(call.reasoning_tokens, call.basis),
            call_depth(call),
            " ".join(filter(None, (call.model, call.effort))) or "?",
        ],
        width,
        FAINT if call.thread or call.kind == "aux" else "",
    )


def _cells(texts: list[str], width: int, style: str) -> Text:
    widths = (*_WIDTHS, max(width - sum(_WIDTHS) - len(_WIDTHS), 1))
    return Text(" ").join(
        fit(text, size, style, right=n not in (1, 2, 7))
        for n, (text, size) in enumerate(zip(texts, widths, strict=True))
    )
