"""report.json holds the whole report: nothing that is said of a run needs its store."""

import pytest

from quorum.analysis.answer.task import task_answer
from quorum.analysis.caveats import caveats_of
from quorum.analysis.report import Report
from quorum.reporting.markdown import render_markdown
from quorum.reporting.page.charts import funnel
from quorum.reporting.publish import write_reports
from quorum.reporting.sections import document_of
from tests.support.labelling import graded, graded_run, import_rows, sound, true_votes
from tests.support.runs import stored_run


def labelled(folder):
    outputs = graded(40)
    store = graded_run(folder, outputs=outputs)
    import_rows(store, folder, true_votes(outputs), random_sample=True)
    return store


def economical(folder):
    outputs = dict.fromkeys(("german", "french"), graded(60, models="abc"))
    settings = {"stop": {"rule": "best", "scope": "language"}, "pairs": "all", "panel": "rotate"}
    return stored_run(folder, outputs, {"j": sound, "k": sound}, stages=("pairwise",), **settings)


@pytest.mark.parametrize("run", [labelled, economical])
def test_a_loaded_report_says_what_the_built_one_does(tmp_path, run):
    store = run(tmp_path)
    built = write_reports(store)
    loaded = Report.model_validate_json(store.get("report.json"))
    assert loaded == built
    assert [task_answer(loaded, task) for task in loaded.tasks] == built.task_answers
    assert caveats_of(loaded) == built.caveats
    assert render_markdown([document_of(loaded)]).encode() == store.get("report.md")
    assert funnel(loaded.comparisons[0]) == funnel(built.comparisons[0]) is not None
