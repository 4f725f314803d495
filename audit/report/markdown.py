"""The report as Markdown. Plots are left to the page; their figures are in the tables or the JSON."""

import re
from collections.abc import Iterator

from ...core.text import one_line, printable
from .document import Block, Items, Missing, Report, Table, Text, Verbatim

# What would start markup, a link or a mention. An underscore inside a word starts nothing.
_SPECIAL = re.compile(r"[\\`*\[\]|~$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|^[#+=>-]|(?<=\s)#+$")
_LINK_OR_MENTION = re.compile(r"(?<=:)(?=//)|(?<=@)|(?<=\bwww)(?=\.)")


def as_markdown(report: Report) -> str:
    parts = [f"# Reasoning drift audit: {_text(report.session)}"]
    parts += ["**Simulated data.** No real model was measured."] if report.simulated else []
    parts.append(_text(report.summary))
    for section in report.sections:
        parts.append(f"## {section.number}. {section.title}")
        parts += (part for block in section.blocks for part in _block(block) if part)
    return "\n\n".join(parts) + "\n"


def _block(block: Block) -> Iterator[str]:
    if isinstance(block, Text):
        yield _text(block.text)
    elif isinstance(block, Missing):
        command = one_line(block.command, 5000)
        fence = _fence(command, 1)
        pad = " " if "`" in command else ""
        yield f"**Not measured.** {_text(block.what)}. Run {fence}{pad}{command}{pad}{fence}."
    elif isinstance(block, Items | Verbatim | Table):
        yield f"**{_text(block.title)}**"
        if isinstance(block, Items):
            yield "\n".join(f"- {_text(item)}" for item in block.items)
        elif isinstance(block, Verbatim):
            text = printable(block.text)
            yield f"{_fence(text, 3)}\n{text}\n{_fence(text, 3)}"
        else:
            yield _table(block)


def _table(table: Table) -> str:
    rows = [
        [column.title for column in table.columns],
        ["--:" if column.form else "---" for column in table.columns],
        *([_text(cell) for cell in row] for row in table.cells()),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _text(text: str) -> str:
    line = one_line(text, 2000).replace("&", "&amp;").replace("<", "&lt;")
    return _LINK_OR_MENTION.sub("\u200b", _SPECIAL.sub(r"\\\g<0>", line))


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
