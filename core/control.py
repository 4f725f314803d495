"""How running work reports its progress, asks the user, and is cancelled."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple


class Charge(NamedTuple):
    """What one model call cost."""

    model: str | None
    input_tokens: int
    output_tokens: int
    dollars: float | None
    calls: int = 1  # 2 if another was made first, to fill the prompt cache
    price_assumed: bool = False  # at that of a dear relative, so it is likely less


@dataclass(frozen=True)
class Control:
    """Given to a run by whoever starts it. `Control()` is for a run that nobody watches."""

    # Shows one line on how far the work has come.
    progress: Callable[[str], None] = lambda _: None
    # Puts a yes-or-no question to the user and blocks until it is answered. By default the answer is no.
    ask: Callable[[str], bool] = lambda _: False
    cancel: threading.Event = field(default_factory=threading.Event)
    # Hears of each model call when it has ended, on any thread.
    charged: Callable[[Charge], None] = lambda _: None
    # Ctrl-C during model calls then only cancels, so that the run can keep and show what it has paid for.
    absorbs_interrupt: bool = False
