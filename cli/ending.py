"""How a command that runs until it is told to stop hears that."""

import signal
import threading


def when_told_to_end() -> threading.Event:
    """Set by Ctrl-C or SIGTERM, in place of their ending the process."""
    ended = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda _number, _frame: ended.set())
    return ended
