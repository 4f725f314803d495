"""How often a live session may be loaded and folded whole.

A fold costs in proportion to the session's size. With pauses in proportion too, following a session takes
the same small share of a core however long it has grown. Without them, bench/following.py took 24.5%.
"""

_CALLS_A_SECOND = 500
_CALLS_A_SECOND_IN_MID_TURN = 4
_LONGEST_FOR_MID_TURN = 120
# Those who look at once at a new verdict, and otherwise need not hurry, pause this much longer.
UNHURRIED = 4


def seconds_between_folds(calls: int, in_mid_turn: bool = False) -> int:
    """Between two tool steps little can be concluded, so the pause is longer there."""
    seconds = calls // _CALLS_A_SECOND
    if not in_mid_turn:
        return seconds
    return max(seconds, min(calls // _CALLS_A_SECOND_IN_MID_TURN, _LONGEST_FOR_MID_TURN))
