"""Suites and outputs as files, and the gate's commands run on them."""

import json

import pytest

from quorum.cli.app import main

RUBRIC = {"clarity": "Reads well.", "accuracy": "Is right."}
SAYS_YES = {"type": "contains", "value": "yes"}


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


def write_suite(folder, outputs, checks=(SAYS_YES,), **suite):
    """A case "c0", "c1", ... per output, of which None is left out. Returns the two flags."""
    folder.mkdir(exist_ok=True)
    cases = [{"id": f"c{i}", "input": f"ask {i}", "checks": checks} for i in range(len(outputs))]
    lines = [{"case_id": f"c{i}", "output": o} for i, o in enumerate(outputs) if o is not None]
    write_json(folder / "suite.json", {"rubric": RUBRIC, "cases": cases} | suite)
    (folder / "outputs.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return ["--suite", folder / "suite.json", "--outputs", folder / "outputs.jsonl"]


def command_line(capsys):
    """A function that runs `quorum` in this process, giving its status and all that it printed."""

    def run(*args):
        with pytest.raises(SystemExit) as end:
            main([str(arg) for arg in args])
        return end.value.code, "".join(capsys.readouterr())

    return run
