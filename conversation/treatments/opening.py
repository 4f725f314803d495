"""`cue`: the words with which a thought is opened for the model.

They are its own where those are known. Others can put it in another manner, or make it claim work not done.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from .thoughts import Thought

_NEUTRAL = "Okay,"
_WORDS = re.compile(r"(?:[^\W\d_]|[ ',，])*")  # up to a number, a sign or the end of a sentence
_MOST_WORDS = 3
_MOST_CHARACTERS = 40
_FIRST_THOUGHTS = 8


def usual_opening(thoughts: Sequence[Thought]) -> str:
    """The words that most of its first thoughts begin with. Those of one thought may be about its task."""
    texts = islice(filter(None, (thought.text.lstrip() for thought in thoughts)), _FIRST_THOUGHTS)
    openings = [_WORDS.findall(text[:_MOST_CHARACTERS])[0].split() for text in texts]
    for length in range(_MOST_WORDS, 0, -1):
        for words, count in Counter(" ".join(each[:length]) for each in openings).most_common(1):
            if words and count > 1 and 2 * count > len(openings):
                return words
    return _NEUTRAL
