"""The start of a report: what to do, the figures, and what could change the decision."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from quorum.analysis.comparison_result import ComparisonResult
from quorum.analysis.report import Report
from quorum.analysis.rows import Caveat, Topic
from quorum.analysis.sentences import claim, detail, judged_by
from quorum.core.grouping import grouped
from quorum.core.wording import counted, listed, rate
from quorum.reporting import judge_tables
from quorum.reporting.advice import action, next_step
from quorum.reporting.document import Block, Bullets, Chart, Code, Paragraph, Section, Table
from quorum.reporting.page.links import caveat_link
from quorum.reporting.page.panels import split
from quorum.reporting.standings import standings, standings_table
from quorum.reporting.tables import place_columns, table
from quorum.reporting.terminal import as_text, show
from quorum.stopping.comparisons import FINDING_WORDS

_MOST_ALERTS, _MOST_TASKS, _MOST_PROBLEMS, _MOST_ROWS = 3, 6, 6, 30
# The most lines and words on a terminal, for up to seven models. Each further model adds a line.
_MODELS, _LINES, _WORDS = 7, 24, 180
_METHOD = "How this was measured"
_TOPICS: dict[Topic, str] = {
    "alert": "Further alerts",
    "warning": "Warnings",
    "certainty": "How sure",
    "judges": "How far to trust the judges",
    "note": "Notes",
}


def first_screen(report: Report, command: str = "") -> list[Block]:
    """For the page and Markdown. `command` is the one that resumes the run."""
    first = _first_alerts(report)
    rest = [caveat for caveat in report.caveats if caveat not in first]
    more = _counts(rest, "alert", "warning")
    pointer = Paragraph(more and f"See also {more} under “{_METHOD}”.", "soft")
    alerts = Section("Before you decide", [_linked(first), pointer], "alert")
    cards = [
        *([alerts] if first else []),
        Section("Next step", _next(report, command), "card"),
    ]
    return [
        *_answer(report),
        Section("", cards, "side by side"),
        _standings(report),
        *([] if first else [pointer]),
        _method(report, rest),
    ]


def print_first_screen(report: Report, page: str | None = None, command: str = "") -> None:
    """`page` is where the reader finds the rest. Warnings and notes take what room is left."""
    answer, figures, step = _answer(report), _standings(report), _next(report, command)
    minor = [c for topic in ("warning", "note") for c in report.caveats if c.topic == topic]
    said = [*_first_alerts(report), *minor][:_LINES]

    def screen(figures: Sequence[Block], answer: Sequence[Block]) -> list[Block]:
        more = _counts([c for c in report.caveats if c not in said], "alert", "warning", "note")
        return [
            *answer,
            *figures,
            *(Paragraph(c.text, c.topic) for c in said if c.topic in ("alert", "warning", "note")),
            *step,
            Paragraph(judge_tables.spending(report), "soft"),
            Paragraph(f"Full report{more and f', with {more}'}: {page}" if page else ""),
        ]

    few = [standings_table(standings(report)[:_MODELS])]
    opening = [block for block in answer if not isinstance(block, Bullets)]
    while said[1:] and not _fits(as_text(screen(few, opening))):
        said.pop()
    print()
    show(screen([figures], answer))


def _fits(text: str) -> bool:
    return len(text.splitlines()) < _LINES and len(text.split()) <= _WORDS


def _first_alerts(report: Report) -> list[Caveat]:
    """In order of weight. A second alert of one kind gives way to the first of another."""
    alerts = [caveat for caveat in report.caveats if caveat.topic == "alert"]
    seen, repeats = Counter[str](), {}
    for caveat in alerts:
        repeats[caveat] = seen[caveat.code]
        seen[caveat.code] += 1
    chosen = sorted(alerts, key=repeats.__getitem__)[:_MOST_ALERTS]
    return [caveat for caveat in alerts if caveat in chosen]


def _counts(caveats: Sequence[Caveat], *topics: Topic) -> str:
    found = Counter(caveat.topic for caveat in caveats)
    return listed(counted(found[topic], f"more {topic}") for topic in topics if found[topic])


def _linked(caveats: Sequence[Caveat]) -> Bullets:
    links = [caveat_link(c) if c.topic in ("alert", "warning") else "" for c in caveats]
    return Bullets([caveat.text for caveat in caveats], links=links)


def _answer(report: Report) -> list[Block]:
    answer, headline = report.answer, Paragraph(action(report), "headline")
    if margins := _margins(report):
        return [headline, Paragraph(margins), Paragraph(judged_by(report))]
    each = dict.fromkeys(one.text for one in report.task_answers) if answer.task is None else {}
    said = Paragraph(answer.text, link=_faulty_outputs(report))
    return [headline, said, Bullets([*each], most=_MOST_TASKS), Paragraph(answer.basis)]


def _faulty_outputs(report: Report) -> tuple[str, str] | None:
    """Where the answer itself says that a model collapses."""
    if report.answer.code != "collapsed":
        return None
    model = next(row.model for row in report.pairs() if row.task == report.answer.task)
    about = "collapse", report.answer.task, (model,)
    collapse = next(c for c in report.caveats if (c.code, c.task, c.models) == about)
    return "Read its faulty outputs", caveat_link(collapse)


def _margins(report: Report) -> str:
    """A test of the margin stops before it could name a winner, so it has an answer of its own."""
    rows = [row for row in report.leading(report.by_language()) if row.margin_finding]
    if not report.complete or report.answer.code in ("collapsed", "judge_failed"):
        return ""
    if report.answer.code == "no_worse":
        return report.answer.text
    unit = "language" if len(report.tasks) == 1 else "test"
    found = []
    for model, own in grouped(rows, lambda row: row.model).items():
        by_anchor = grouped(own, lambda row: row.anchor_model).values()
        for alike in grouped(by_anchor, _findings).values():
            n, tests = sum(row.margin_finding == "no_worse" for row in alike[0]), len(alike[0])
            share = f"{'only ' * (0 < n < tests)}{n} of {counted(tests, unit)}"
            anchors = listed(some[0].anchor_model for some in alike)
            found.append(f"{model} is shown to be within the margin of {anchors} in {share}.")
    return " ".join(found)


def _findings(rows: Sequence[ComparisonResult]) -> frozenset[tuple[str, str, bool]]:
    return frozenset((row.task, row.language, row.margin_finding == "no_worse") for row in rows)


def _next(report: Report, command: str) -> list[Block]:
    step = next_step(report, command)
    problems = Bullets(report.problems, "error", most=_MOST_PROBLEMS)
    return [problems, Code(step.command, step.text) if step.command else Paragraph(step.text)]


def _standings(report: Report) -> Block:
    return split(
        report,
        standings(report),
        lambda rows: [Chart("standings", rows, [replace(standings_table(rows), most=_MOST_ROWS)])],
    )


def _method(report: Report, caveats: Sequence[Caveat]) -> Section:
    topics = [
        Section(title, [_linked([caveat for caveat in caveats if caveat.topic == topic])])
        for topic, title in _TOPICS.items()
    ]
    pairs = report.pairs()
    claims = Bullets([f"{claim(report, row)} {detail(report, row)}" for row in pairs])
    unsaid = report.task_answers if report.tasks[1:] or _margins(report) else []
    answers = dict.fromkeys(f"{answer.text} {answer.basis}".strip() for answer in unsaid)
    blocks = [
        *topics,
        Section("Over all languages", [Bullets([*answers])]),
        Section("The gate's tests", [_gate_tests(report)]),
        Section("Who is better, and where", [Chart("pairs", pairs, [claims])]),
        Section("What it cost", [Paragraph(judge_tables.spending(report))]),
    ]
    return Section(_METHOD, blocks, "folded")


def _gate_tests(report: Report) -> Table:
    """The figures that `quorum gate` and `quorum history` print."""
    rows = [row for row in report.comparisons if row.gate]
    return table(
        rows,
        place_columns(rows)
        | {
            "Model": lambda r: r.model,
            "Against": lambda r: r.anchor_model,
            "Judge": lambda r: r.provider,
            "Win rate, ties as half": lambda r: rate(
                r.gate.win_rate, r.gate.ci_low, r.gate.ci_high
            ),
            "Serious errors": lambda r: r.gate.serious and r.gate.serious.brief,
            "Found": lambda r: FINDING_WORDS[r.margin_finding],
        },
    )
