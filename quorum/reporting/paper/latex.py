"""Tables in LaTeX. They need the booktabs package."""

from collections.abc import Iterable, Sequence

from quorum.reporting import escaping


def table(
    header: Sequence[str],
    groups: Iterable[Iterable[Sequence[str]]],
    alignment: str,
    caption: str,
    *,
    is_wide: bool = False,
) -> str:
    """A rule stands above each group of rows, whose cells are LaTeX already.

    A wide table spans a page's columns, in smaller type.
    """
    kind, place, size = ("table*", "htbp", r"\footnotesize") if is_wide else ("table", "t", "")
    lines = [rf"\begin{{{kind}}}[{place}]", rf"  \centering{size}"]
    lines += [rf"  \begin{{tabular}}{{{alignment}}}", r"    \toprule"]
    lines.append(_line(map(escaping.latex, header)))
    for rows in groups:
        lines += [r"    \midrule", *map(_line, rows)]
    lines += [r"    \bottomrule", r"  \end{tabular}"]
    lines += [rf"  \caption{{{escaping.latex(caption)}}}", rf"\end{{{kind}}}"]
    return "\n".join(lines)


def _line(cells: Iterable[str]) -> str:
    return "    " + " & ".join(cells) + r" \\"


def figure(text: str) -> str:
    """A number, a percentage or an interval, with a true minus sign."""
    return text.replace("-", "$-$").replace("–", "--").replace("%", r"\%")


def file(tables: Iterable[str], signatures: Iterable[str]) -> str:
    """The signatures follow as comments."""
    return "\n".join([*tables, *(f"% {escaping.plain(line)}" for line in signatures), ""])
