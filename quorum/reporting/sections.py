"""The report as a document: which sections it has, in which order, and what each holds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from quorum.analysis.report import Report
from quorum.analysis.rows import ALL
from quorum.core.grouping import grouped
from quorum.core.wording import counted, listed
from quorum.reporting import judge_tables, meta_tables, result_tables
from quorum.reporting.document import Block, Bullets, Chart, Code, Look, Paragraph, Section
from quorum.reporting.first_screen import first_screen
from quorum.reporting.page.links import items_link, link_to
from quorum.reporting.page.panels import split
from quorum.reporting.summary_tables import summary_section


def document_of(report: Report, command: str = "") -> Section:
    """`command` is the one that resumes the run."""
    compared = report.worth_showing(
        [*report.overall, *report.panel, *report.comparisons, *report.people]
    )
    sections = {
        ("answer", "Answer"): Section("", first_screen(report, command)),
        ("summary", "Summary"): summary_section(report),
        ("leaderboard", "Leaderboard"): _leaderboard(report),
        ("languages", "Languages" if report.strata[1:] else "Pairs"): _heat_map(report, compared),
        ("rates", "Win rates"): _win_rates(report, compared),
        ("slices", "Slices"): _slices(report),
        ("narrowing", "Intervals"): _narrowing(report, compared),
        ("metrics", "Metrics"): _metrics(report),
        ("scores", "Scores"): _scores(report),
        ("errors", "Errors"): _errors(report),
        ("outputs", "Outputs"): _outputs(report),
        ("judges", "Judges"): _judges(report),
        ("cost", "Cost"): _cost(report),
    }
    tasks, data = listed(report.tasks), listed(dict.fromkeys(r.dataset for r in report.strata))
    return Section(
        f"Quorum report: {report.run_id}",
        [replace(section, menu=menu) for menu, section in sections.items()],
        lede=f"Run {report.run_id} · {report.started_at[:10]} · {tasks} · data: {data}",
    )


def _signatures(signatures: Iterable[str | None]) -> Section:
    return Section("Signature", [Code(s or "") for s in dict.fromkeys(signatures)], "folded")


def _beside(rows: Sequence[Any], others: Iterable[Any]) -> list[Any]:
    """Those of `others` that share a task and language with one of `rows`."""
    places = {(row.task, row.language) for row in rows}
    return [row for row in others if (row.task, row.language) in places]


def _pooled(report: Report, rows: Iterable[Any]) -> list[Any]:
    """In a task of one language, pooled rows only repeat the others."""
    several = {task for task in report.tasks if report.languages(task)[1:]}
    return [row for row in rows if row.task in several]


def _leaderboard(report: Report) -> Section:
    def fill(rows: list[Any]) -> list[Block]:
        whose = result_tables.judge_column(report) | {"Tier": result_tables.tier}
        chart = Chart("ratings", rows, result_tables.leaderboard(rows, whose))
        return [chart, _signatures(row.signature for row in rows)]

    rows = report.worth_showing([*report.leaderboard, *report.people_leaderboard])
    lede = (
        "Elo is a model's strength, with the anchor, or else the average model, at 1,000. "
        "A lead of 120 points means winning two games in three. "
        "A range of ranks means that the order is not settled."
    )
    return Section("Leaderboard", [split(report, rows, fill, "language", "provider")], lede=lede)


def _heat_map(report: Report, compared: list[Any]) -> Section:
    pairs = {row.pair for row in compared if row.language != ALL}
    rows = compared if pairs and (report.strata[1:] or len(pairs) > 1) else []
    maps = split(report, rows, lambda some: [Chart("heat", some)], "provider")
    lede = (
        "Each cell is the win rate of the column's model, with ties left out. Only a cell whose "
        "interval excludes 50% has a colour. Click a cell to read its items."
    )
    title = "Language by language" if report.strata[1:] else "Pair by pair"
    return Section(title, [maps], lede=lede)


def _win_rates(report: Report, compared: list[Any]) -> Section:
    def fill(rows: list[Any]) -> list[Block]:
        pairs = grouped(rows, lambda row: (row.task, row.language, row.pair))
        rows = [row for judged in pairs.values() for row in judged]
        others = [result_tables.other_rates(report, rows)]
        look: Look = "folded" if rows[4:] else "headed"
        return [
            Chart("win_rates", rows, [result_tables.win_rates(report, rows)]),
            Section("Other rates, reasons for ties, and notes", others, look),
            _signatures(row.signature for row in rows),
        ]

    lede = (
        "A judge sees each pair in one order, drawn at random. "
        if any(row.slot_wins for row in compared)
        else "Where a judge sees two outputs side by side, it sees both orders, and a win needs "
        "both. "
    )
    if any(row.is_share for row in compared):
        lede += "The judges take turns, so each one's row covers only its share of the items. "
    lede += (
        "The win rate leaves out ties and missing verdicts. "
        "Its interval is the one that is valid under the run's stop rule."
    )
    return Section("Win rates by judge", [split(report, compared, fill, "language")], lede=lede)


def _slices(report: Report) -> Section:
    def fill(rows: list[Any]) -> list[Block]:
        return [replace(result_tables.slices(report, rows), links=list(map(items_link, rows)))]

    lede = (
        "Win rates on parts of the data. Among many slices, some name a winner or stand out by "
        "chance, so both findings are corrected for their number."
    )
    rows = report.slices_worth_showing()
    return Section("Slices", [split(report, rows, fill, "language", "provider")], lede=lede)


def _narrowing(report: Report, compared: list[Any]) -> Section:
    rows = [row for row in compared if row.language != ALL and report.leaderboard]
    funnels = split(report, rows, lambda some: [Chart("funnels", some)], "language", "provider")
    lede = (
        "The win rate and its interval as items came in. A band that ends before the right edge "
        "is a comparison that stopped early and saved the rest of its calls."
    )
    return Section("How each interval narrowed", [funnels], lede=lede)


def _metrics(report: Report) -> Section:
    def fill(rows: list[Any]) -> list[Block]:
        return [result_tables.metrics(rows), _signatures(result_tables.metric_signatures(rows))]

    lede = (
        "sacrebleu's scores over every item that has outputs and a reference, whatever the stop "
        "rule. Higher is better, except for TER. The 95% intervals and p-values come from a paired "
        "bootstrap over documents, or over source texts where there are none. "
        "They are not corrected for many comparisons."
    )
    return Section("Corpus metrics", [split(report, report.metrics, fill, "language")], lede=lede)


def _scores(report: Report) -> Section:
    def fill(rows: list[Any]) -> list[Block]:
        rows = [
            row
            for same in grouped(rows, lambda r: (r.task, r.language, r.provider)).values()
            for row in sorted(same, key=lambda r: r.dimension.lower(), reverse=True)
        ]
        judges = {row.provider for row in rows}
        slices = [row for row in _beside(rows, report.score_slices) if row.provider in judges]
        return [
            result_tables.scores(report, rows),
            Section("Scores by slice", [result_tables.scores(report, slices)], "folded"),
            _signatures(row.signature for row in rows),
        ]

    lede = (
        "Each output scored by itself, with 95% intervals. Higher is better: a rubric's dimensions "
        "run from 1 to 5, mqm is 0 for a flawless translation, and CRITERION=CHOICE is only the "
        "share of outputs with that choice."
    )
    if any(row.difference is not None for row in report.scores):
        lede += " The difference from the anchor is paired on the same items."
    rows = [*_pooled(report, report.overall_scores), *report.scores]
    return Section("Scores", [split(report, rows, fill, "language", "provider")], lede=lede)


def _errors(report: Report) -> Section:
    def fill(rows: list[Any]) -> list[Block]:
        table = result_tables.errors(report, rows)
        return [Chart("errors", rows), Section("By severity", [table], "folded")]

    lede = "The errors that the judge marked, per 100 outputs."
    if any(row.difference is not None for row in report.errors):
        lede += (
            " A difference from the anchor is beyond noise only if it survives the correction for "
            "looking at so many."
        )
    panels = split(report, report.errors, fill, "language", "provider")
    return Section("Error profile", [panels], lede=lede)


def _outputs(report: Report) -> Section:
    checks = [*_pooled(report, report.overall_checks), *report.checks]
    found = {(row.task, row.label) for row in report.faults if row.mean}
    faults = [r for r in _pooled(report, report.overall_faults) if (r.task, r.label) in found]

    def fill(rows: list[Any]) -> list[Block]:
        slices = result_tables.checks(_beside(rows, report.check_slices))
        return [
            result_tables.outputs(_beside(rows, report.outputs)),
            Section("Faults over all languages", [result_tables.faults(_beside(rows, faults))]),
            Section("Checks", [result_tables.checks(_beside(rows, checks))]),
            Section("Checks by slice", [slices], "folded"),
        ]

    lede = (
        "What code can tell without a judge. A faulty output is a result: it is counted here, and "
        "judged as it stands. A check that counts things can be passed in part."
    )
    panels = split(report, [*faults, *checks, *report.outputs], fill, "language")
    return Section("Outputs and checks", [panels], lede=lede)


def _judges(report: Report) -> Section:
    def fill(rows: list[Any]) -> list[Block]:
        agreement = judge_tables.agreement(report, _beside(rows, report.judge_agreement))
        return [
            judge_tables.biases(report, rows),
            Bullets(judge_tables.caveats(rows), "note"),
            Section("Agreement between judges", [agreement]),
        ]

    n_opposed = sum(len(row.item_ids) for row in report.divergent_items)
    opposed = f"Judges name opposite winners on {counted(n_opposed, 'pair')}." if n_opposed else ""
    blocks = [
        Section("Against people", [judge_tables.calibration(report, report.judges)]),
        Section("Criteria, against people", [judge_tables.criteria(report, report.judges)]),
        Section(
            "Order and error spans, against people",
            [meta_tables.of_judges(report, report.judges)],
            lede="The accuracies are the shares of pairs of models, and of outputs, that a judge "
            "orders as people do; the soft one also weighs how sure each is. Span precision and "
            "recall compare the errors that each marked. 1 is full agreement.",
        ),
        Section("Biases", [split(report, report.judges, fill, "language")]),
        Paragraph(opposed, "soft", ("Read them.", link_to(disagreement="opposed"))),
    ]
    lede = (
        "An unbiased judge picks the first output half of the time, and says the same when the "
        "sides are swapped. Against people, a kappa from 0.6 is trustworthy, from 0.4 needs "
        "caution, and below that the rubric or the judge needs fixing."
    )
    return Section("Judge audits", blocks, lede=lede)


def _cost(report: Report) -> Section:
    blocks = [
        Section("API calls", [judge_tables.cost(report)]),
        Section("Generation", [judge_tables.engines(report)]),
    ]
    lede = f"{judge_tables.spending(report)} Work reused from other runs is not counted."
    return Section("Cost and latency", blocks, lede=lede)
