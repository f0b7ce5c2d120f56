"""The document model: blocks of plain text, which a terminal, Markdown and a page each render."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

Tone = Literal["plain", "headline", "soft", "note", "alert", "warning", "error"]
# How a page lays out a section. Markdown always prints its title, and a terminal only if "headed".
Look = Literal["headed", "bare", "card", "alert", "folded", "side by side"]


@dataclass(frozen=True, kw_only=True)
class Block:
    # The lines or rows that a terminal has room for.
    most: int | None = None


@dataclass(frozen=True)
class Paragraph(Block):
    text: str
    tone: Tone = "plain"
    # The words and the address of a link that follows it on the page.
    link: tuple[str, str] | None = None


@dataclass(frozen=True)
class Bullets(Block):
    lines: Sequence[str]
    tone: Tone = "plain"
    # For each line, the address of its items on the page, if it has any.
    links: Sequence[str] = ()


@dataclass(frozen=True)
class Code(Block):
    text: str
    label: str = ""


@dataclass(frozen=True)
class Table(Block):
    header: list[str]
    rows: list[list[str]]
    # For each row, the address of its items on the page.
    links: Sequence[str] = ()


@dataclass(frozen=True)
class Chart(Block):
    """Report rows, drawn by the macro of that name in page/templates/charts.html."""

    name: str
    rows: Sequence[Any]
    # What a terminal and Markdown show in its place.
    as_text: Sequence[Block] = ()


@dataclass(frozen=True)
class Panels(Block):
    """Menus, and a panel for each choice in them. A page shows one panel at a time."""

    # By field, such as "language": the label of each value.
    menus: dict[str, dict[str, str]]
    # Each panel's value of each field, and its blocks.
    parts: Sequence[tuple[dict[str, str], Sequence[Block]]]
    # What a terminal and Markdown show in place of all panels.
    as_text: Sequence[Block]


@dataclass(frozen=True)
class Section(Block):
    title: str
    blocks: Sequence[Block]
    look: Look = "headed"
    # An opening paragraph on how to read it.
    lede: str = ""
    # Of one of the page's main sections: its address, and its name in the menu.
    menu: tuple[str, str] | None = None


def shown(blocks: Iterable[Block], drawn: bool = False) -> Iterator[Block]:
    """The blocks that have something to say. Unless `drawn`, charts and panels become text."""
    for block in blocks:
        match block:
            case Chart() | Panels() if not drawn:
                yield from shown(block.as_text)
            case Panels(parts=[_, *_]):
                parts = [(keys, list(shown(part, drawn))) for keys, part in block.parts]
                yield replace(block, parts=parts)
            case Section() if inside := list(shown(block.blocks, drawn)):
                yield replace(block, blocks=inside)
            case Paragraph(said) | Code(said) | Bullets(said) | Table(_, said) | Chart(_, said):
                if said:
                    yield block
