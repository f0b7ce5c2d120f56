import pytest
from typer.testing import CliRunner

from quorum.analysis.votes import rank_votes
from quorum.annotate.importing import import_labels
from quorum.annotate.label_rows import ImportOptions
from quorum.cli.app import app
from quorum.core.errors import QuorumError
from quorum.records.labels import Label
from quorum.replay.labels import match_labels
from quorum.replay.run import load_run
from quorum.store.labels import read_labels
from tests.support.labelling import (
    assessed,
    graded,
    graded_run,
    import_rows,
    quality,
    sound,
    true_votes,
    write_csv,
)
from tests.support.runs import stored_run

OUTPUTS = graded(12)
VOTES = "item_id,language,system_a,system_b,winner,annotator\n"


@pytest.fixture
def store(tmp_path):
    return graded_run(tmp_path / "store", outputs=OUTPUTS)


def import_text(store, folder, text, **options):
    (folder / "labels.csv").write_bytes(text.encode())
    return import_labels(store, folder / "labels.csv", ImportOptions(**options))


def test_importing_twice_adds_nothing(store, tmp_path):
    path = write_csv(tmp_path / "votes.csv", true_votes(OUTPUTS))
    command = ["labels", "import", str(path), "--store", store.location, "--run-id", "run"]
    assert "12 new labels" in CliRunner().invoke(app, [*command, "--random-sample"]).output
    assert "0 new labels, 0 changed, 12 already stored" in CliRunner().invoke(app, command).output
    assert len(store.read(Label)) == 12


def test_a_vote_is_the_same_from_either_side(store, tmp_path):
    import_rows(store, tmp_path, true_votes(OUTPUTS))
    said = import_rows(store, tmp_path, true_votes(OUTPUTS, pair=("omega", "alpha")))
    assert "12 already stored" in said[0]
    assert assessed(store).judges[0].agreement_with_ties.value == 1


def test_a_corrected_vote_supersedes(store, tmp_path):
    import_text(store, tmp_path, VOTES + "0,german,alpha,omega,a,anna\n")
    said = import_text(store, tmp_path, VOTES + "0,german,alpha,omega,tie,anna\n")
    assert "1 changed" in said[0]
    assert [label.winner for label in read_labels(store)] == ["tie"]


def test_a_label_without_a_name_replaces_no_other(store, tmp_path):
    first, second = (f"0,german,alpha,omega,{winner},\n" for winner in "ab")
    with pytest.raises(QuorumError, match="annotator column"):
        import_text(store, tmp_path, VOTES + first + second)
    assert not read_labels(store)
    for _ in range(2):
        import_text(store, tmp_path, VOTES + first)
    with pytest.raises(QuorumError, match="--annotator NAME"):
        import_text(store, tmp_path, VOTES + second)
    assert "1 changed" in import_text(store, tmp_path, VOTES + second, annotator="unnamed")[0]

    penalties = "item_id,system,score\n0,alpha,7\n"
    import_text(store, tmp_path, penalties)
    assert "1 changed" in import_text(store, tmp_path, penalties, lower_is_better=True)[0]


def test_a_file_as_a_spreadsheet_saves_it(store, tmp_path):
    text = "\ufeffOur votes\r\n\r\nItem ID;Language;System A;System B;Winner\r\n"
    import_text(
        store,
        tmp_path,
        text + "0;DE; Alpha ;omega;A \r\n;;;;\r\n1.0;deu_Latn;alpha;omega;Omega\r\n",
    )
    found = [(label.item_id, label.winner, label.annotator) for label in read_labels(store)]
    assert found == [("0", "a", "unnamed"), ("1", "b", "unnamed")]


def test_rows_outside_the_run_are_counted(store, tmp_path):
    rows = ["0,german,alpha,omega,a,x", "0,german,alpha,omega,b,x", "99,german,alpha,omega,a,x"]
    rows += ["1,french,alpha,omega,a,x", "1,german,alpha,beta,a,x", "2,german,alpha,omega,,x"]
    assert import_text(store, tmp_path, VOTES + "\n".join(rows))[:6] == [
        "Read 6 rows: 1 new labels, 0 changed, 0 already stored.",
        "Skipped 1: item not in the run, such as '99'.",
        "Skipped 1: labelled again further down by the same annotator.",
        "Skipped 1: language not in the run, such as 'french'.",
        "Skipped 1: no vote.",
        "Skipped 1: system not in the run, such as 'beta'.",
    ]


@pytest.mark.parametrize(
    ("write", "options"),
    [
        (lambda grade: f"{grade * 17.5}".replace(".", ","), {}),
        (lambda grade: f"−{6 - grade}.25", {}),
        (lambda grade: 6 - grade, {"lower_is_better": True}),
    ],
)
def test_scores_on_any_scale_become_votes(store, tmp_path, write, options):
    rows = [f"{i};{m};{write(quality(t))}" for m, ts in OUTPUTS.items() for i, t in enumerate(ts)]
    said = import_text(store, tmp_path, "item_id;system;score\n" + "\n".join(rows), **options)
    assert "only their order counts" in said[1]
    (row,) = assessed(store).judges
    assert (row.n_labels, row.agreement_with_ties.value) == (12, 1)


def test_scores_of_different_people_make_a_vote(store, tmp_path):
    import_text(store, tmp_path, "item_id,system,score,rater\n0,alpha,90,lax\n0,omega,40,harsh\n")
    (row,) = assessed(store).judges
    assert (row.n_labels, row.n_annotators) == (1, 2)


def test_scores_by_rubric_dimension(store, tmp_path):
    import_text(store, tmp_path, "item_id,system,Fluency,overall\n0,alpha,4,3\n")
    (label,) = read_labels(store)
    assert (label.scores_a, label.rubric_scale) == ({"fluency": 4, "overall": 3}, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            VOTES + "0,german,alpha,omega,a,x\n1,german,alpha,omega,both,x\n",
            "line 3: the winner 'both' is unknown",
        ),
        (VOTES + "0,german,alpha,alpha,a,x\n", "both systems are 'alpha'"),
        (VOTES + "0,german,alpha,omeg,a,x\n", "no system 'omeg'.*Did you mean 'omega'"),
        (VOTES + "0,germn,alpha,omega,a,x\n", "Did you mean 'german'"),
        (VOTES + "s-0,german,alpha,omega,a,x\n", "no item 's-0'.*Choose from 0, 1"),
        (VOTES + "0,german,alpha,omega,,x\n", "without a vote"),
        ("item_id,system_a,winner\n0,alpha,a\n", "no column 'system_b'"),
        ("item_id,system,mark\n0,alpha,3\n", "no column 'score'"),
        ("item_id,system,score\n0,alpha,good\n", "line 2: score is 'good'"),
        ("item_id,system,score\n0,alpha,inf\n", "Write a number"),
        ("item_id;system;score\n0;alpha;1,250\n", "thousands or decimals"),
    ],
)
def test_a_bad_file_names_its_fault_and_stores_nothing(store, tmp_path, text, message):
    with pytest.raises(QuorumError, match=message):
        import_text(store, tmp_path, text)
    assert not store.read(Label)


def test_a_file_without_languages_needs_one_named_when_the_run_has_several(tmp_path):
    store = stored_run(tmp_path, {"german": OUTPUTS, "french": OUTPUTS}, {"j": sound})
    text = "item_id,system,score\n0,alpha,3\n"
    with pytest.raises(QuorumError, match="Give --language"):
        import_text(store, tmp_path, text)
    import_text(store, tmp_path, text, language="fr")
    assert [label.language for label in read_labels(store)] == ["french"]


def test_votes_on_a_pair_that_the_run_does_not_compare_are_kept_and_pointed_out(tmp_path):
    outputs = graded(5, models="abc")
    store = graded_run(tmp_path, outputs=outputs)
    said = import_rows(store, tmp_path, true_votes(outputs, pair="bc"))
    assert "5 of the votes are on pairs of models that this run does not compare" in said[1]
    later = graded_run(tmp_path, outputs=outputs, run_id="all", anchors=())
    assert assessed(later).judges[0].n_labels == 5


def test_a_vote_in_a_run_of_two_tasks_must_name_its_task(store, tmp_path):
    plan = store.plan()
    task = plan.strata[0].definition.model_copy(update={"name": "other"})
    other = plan.strata[0].model_copy(update={"task": "other", "definition": task})
    store.save_plan(plan.model_copy(update={"strata": (*plan.strata, other)}))
    with pytest.raises(QuorumError, match="more than one task"):
        import_rows(store, tmp_path, true_votes(OUTPUTS))
    import_rows(store, tmp_path, true_votes(OUTPUTS), task="translation")
    assert [row.n_labels for row in assessed(store).judges] == [12, 0]


def test_rank_and_import_read_the_same_flagged_votes(store, tmp_path):
    text = "id,model_a,model_b,winner_model_a,winner_model_b,winner_tie\n"
    import_text(store, tmp_path, text + "0,alpha,omega,1,0,0\n1,alpha,omega,0,0,1\n")
    assert [label.winner == "tie" for label in sorted_labels(store)] == [False, True]
    (tmp_path / "plain.csv").write_text("left,right,winner\nalpha,omega,left\nalpha,omega,tie\n")
    assert rank_votes(tmp_path / "labels.csv") == rank_votes(tmp_path / "plain.csv")
    with pytest.raises(QuorumError, match="line 2: more than one winner"):
        import_text(store, tmp_path, text + "0,alpha,omega,1,1,0\n")


def sorted_labels(store):
    return sorted(read_labels(store), key=lambda label: (label.item_id, label.systems))


def test_an_unrated_output_gets_no_label(store, tmp_path):
    text = "system,seg_id,mqm_avg_score\nalpha,0,-1.5\nomega,0,None\n"
    assert "Skipped 1: no score." in import_text(store, tmp_path, text)
    assert [label.scores_a for label in read_labels(store)] == [{"overall": -1.5}]


def test_mqm_errors_add_up_to_a_score(store, tmp_path):
    text = (
        "system\tdoc_id\tseg_id\trater\tcategory\tseverity\n"
        "alpha\t9\t0\tr1\tAccuracy/Omission\tMajor\n"
        "omega\t9\t0\tr1\tNo-error\tNo-error\n"
        "alpha\t9\t0\tr1\tFluency/Punctuation\tMinor\n"
        "alpha\t9\t1\tr2\tNon-translation!\tMajor\n"
        "alpha\t9\t1\tr2\tSource issue\tMinor\n"
    )
    import_text(store, tmp_path, text)
    assert [label.scores_a["overall"] for label in sorted_labels(store)] == [-5.1, 0, -25]
    assert {label.errors for label in read_labels(store)} == {None}


@pytest.mark.parametrize(
    ("columns", "second_ja", "omission"),
    [
        ("target", "😀 ja, <v>ja</v>, 2", "😀 ja, ja, 2"),
        ("start\tend", "6\t8.0", "\t"),
        ("span\tstart\tend", "ja\t6\t8", "\t\t"),
    ],
)
def test_mqm_errors_keep_their_places(tmp_path, columns, second_ja, omission):
    store = graded_run(tmp_path / "store", outputs={"alpha": ["😀 ja, ja, 2"], "omega": ["Ja 5"]})
    text = (
        f"system\tseg_id\trater\tcategory\tseverity\t{columns}\n"
        f"alpha\t0\tr1\tStyle/Awkward\tMinor\t{second_ja}\n"
        f"alpha\t0\tr1\tAccuracy/Omission\tMajor\t{omission}\n"
        f"omega\t0\tr1\tNo-error\tNo-error\t{omission}\n"
    )
    import_text(store, tmp_path, text)
    scores = match_labels(load_run(store).strata[0], read_labels(store)).scores
    assert [tuple(error.values()) for error in scores["alpha"][0]["r1"].errors] == [
        ("ja", "style/awkward", "minor", 6, 8),
        ("", "accuracy/omission", "major", None, None),
    ]
    assert scores["omega"][0]["r1"].errors == []
    assert "2 already stored" in import_text(store, tmp_path, text)[0]


def test_mqm_spans_that_do_not_fit_the_output_are_named(store, tmp_path):
    header = "system,seg_id,severity,span,start,end\n"
    said = import_text(store, tmp_path, header + "alpha,0,Major,elsewhere,,\n")
    assert any("1 of the marked spans are not in" in line for line in said)
    with pytest.raises(QuorumError, match="line 2: start and end are '3' and '900'"):
        import_text(store, tmp_path, header + "alpha,0,Major,,3,900\n")
