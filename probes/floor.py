"""A plain context about the size of a handoff brief. What it costs, no compaction wins back.

It is one user message with the probe, since scripted replies without thinking are a cause of their own.
"""

from ..core.subject import CLEAN
from .runner import Arm

_EXCHANGES = (
    (
        "We are moving the office library to the second floor next month. There are about 1,400 books, six "
        "shelving units and two reading tables. The lift is free only before nine in the morning, and the "
        "room upstairs is being painted until the 12th. Nothing may be thrown away without asking me first. "
        "Could you suggest an order for the work?",
        "Begin with an inventory, so that each shelf has a label and each box takes the label of its "
        "shelf. Pack the least used sections first, and leave the reference section until the last day. "
        "Once the paint is dry, take the empty shelving up in the early lift slots, two units a morning. "
        "The boxes follow in shelf order, and the tables go last, since they are useful for packing. I "
        "will set damaged books aside.",
    ),
    (
        "The inventory is done. We found 37 damaged books and about 90 duplicates. The painters say they "
        "will finish two days late, and facilities can lend us only forty crates at a time. Three people "
        "have offered to help, though one of them cannot lift anything heavy. What does that change?",
        "The shelving now moves on the 15th, 16th and 17th. Forty crates hold roughly two thirds of the "
        "books, so there will be two loads, and the first has to be shelved before the second is packed. "
        "The helper who cannot lift can label the crates and tick them off upstairs. The damaged books and "
        "the duplicates stay downstairs on one table until you have decided what happens to them.",
    ),
    (
        "Good. Keep the duplicates for the branch office, and I will look at the damaged ones on Friday. "
        "People should still be able to borrow books during the move. Please sum up where we stand, so "
        "that I can pass it on to the others.",
        "The goal is to have the library upstairs by the end of the month, with nothing discarded unless "
        "you agree. The inventory is complete. Shelving moves from the 15th, before nine each day, and the "
        "books follow in two loads of crates. Duplicates go to the branch office. Loans continue from a "
        "sign-out sheet at reception. Still open: the damaged books, and who returns the crates to "
        "facilities.",
    ),
)
_NOTES = "\n\n".join(f"Asked: {asked}\nAgreed: {agreed}" for asked, agreed in _EXCHANGES)
SHORT_ARM = Arm(
    view=CLEAN, preamble=f"For background, my notes from today.\n\n{_NOTES}\n\nNow to another matter.\n\n"
)
