from driftscope.core.records import Compaction
from driftscope.core.sources import SLOT, Source
from driftscope.core.surface import surface, top_growers
from tests.events import call, prompt, session_of, turns


def turn(n, **sizes):
    counts = [0] * len(Source)
    for name, size in sizes.items():
        counts[SLOT[Source[name]]] = size
    return [prompt(n), call(n, sources=tuple(counts), input_tokens=sum(counts))]


def test_growth_peak_and_top_three_across_a_compaction():
    rows = surface(
        session_of(
            [
                *turn(1, FIXED=900, USER=10),
                *turn(2, FIXED=900, USER=20, TOOL=600, DOCUMENT=100, NOTES=4),
                Compaction(session="s", id="k", time=2.2),
                *turn(3, FIXED=900, USER=10, TOOL=50),
                *turn(4, FIXED=900, USER=30, TOOL=250),
            ]
        )
    )
    tool, fixed = rows[SLOT[Source.TOOL]], rows[SLOT[Source.FIXED]]
    assert (tool.tokens, tool.peak_tokens, tool.growth_per_turn) == (250, 600, (600 + 200) / 4)
    assert fixed.growth_per_turn == 0
    assert sum(row.tokens for row in rows) == 1180
    assert [row.source for row in top_growers(rows)] == [Source.TOOL, Source.DOCUMENT, Source.USER]


def test_without_text_sources_are_unknown_and_not_zero():
    rows = surface(session_of(turns([1, 1])))
    assert [row.peak_tokens for row in rows] == [None] * 9 + [1200]
    assert top_growers(rows) == []
