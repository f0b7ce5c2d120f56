"""Blocks as Markdown, in which all text stays text."""

import re
from collections.abc import Iterable, Iterator

from quorum.reporting.document import Block, Bullets, Code, Paragraph, Section, Table, shown
from quorum.reporting.escaping import markdown, plain


def render_markdown(blocks: Iterable[Block], level: int = 1) -> str:
    """`level` is that of the outermost headings."""
    return "\n\n".join(filter(None, _parts(shown(blocks), level))) + "\n"


def _parts(blocks: Iterable[Block], level: int) -> Iterator[str]:
    for block in blocks:
        match block:
            case Section(title, inside, lede=lede):
                yield from (title and f"{'#' * level} {markdown(title)}", markdown(lede))
                yield from _parts(inside, level + bool(title))
            case Paragraph(text, tone):
                yield f"**{markdown(text)}**" if tone == "headline" else markdown(text)
            case Bullets(lines):
                yield "\n".join(f"- {markdown(line)}" for line in lines)
            case Code(text, label):
                # Longer than any run of backticks in the text, so that none closes the block.
                fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
                yield from (markdown(label), f"{fence}\n{plain(text)}\n{fence}")
            case Table(header, rows):
                first, *rest = (f"| {' | '.join(map(markdown, row))} |" for row in (header, *rows))
                yield "\n".join([first, "|" + "---|" * len(header), *rest])
