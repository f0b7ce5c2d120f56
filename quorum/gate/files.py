"""The files that the gate and a calibration write."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from quorum.errors import QuorumError
from quorum.gate.render import as_junit, as_markdown
from quorum.gate.sheet import Decision

_JSON, _JUNIT, _MARKDOWN = "gate.json", "gate.xml", "gate.md"


def clear_reports(folder: Path, inputs: Sequence[Path | None]) -> None:
    """Leaves no earlier verdict that could be taken for this one's, should this run fail."""
    for name in (_JSON, _JUNIT, _MARKDOWN):
        require_writable(folder / name, inputs)
        with _writing(folder / name):
            (folder / name).unlink(missing_ok=True)


def write_reports(report: Decision, folder: Path) -> None:
    write_file(folder / _JSON, report.model_dump_json(indent=1) + "\n")
    write_file(folder / _JUNIT, as_junit(report))
    write_file(folder / _MARKDOWN, as_markdown(report))


def require_writable(path: Path, inputs: Sequence[Path | None]) -> None:
    """Called before a judge is paid. It leaves the file as it was."""
    with _writing(path):
        existed = path.exists()
        if existed and any(given and given.exists() and path.samefile(given) for given in inputs):
            raise QuorumError(f"--out would overwrite the input {path}. Choose another.")
        path.open("a").close()
        if not existed:
            path.unlink()


def write_file(path: Path, text: str) -> None:
    with _writing(path):
        path.write_text(text, encoding="utf-8")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise QuorumError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None
