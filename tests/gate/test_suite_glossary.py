from tests.support.gates import write_json


def test_a_term_list_is_read_in_the_direction_of_the_suite(quorum, tmp_path):
    (tmp_path / "terms.csv").write_text("en,de,fr\ntrain,Zug,rame\n")
    suite = {
        "language": "de-fr",
        "checks": [{"type": "glossary", "path": "terms.csv", "blocking": True}],
        "cases": [{"id": "a", "input": "Der Zug kommt"}],
    }
    files = ["--suite", write_json(tmp_path / "suite.json", suite), "--outputs"]
    for output, status in (("La rame arrive", 0), ("Le bus arrive", 2)):
        outputs = write_json(tmp_path / "outputs.jsonl", {"case_id": "a", "output": output})
        assert quorum("gate", *files, outputs)[0] == status
