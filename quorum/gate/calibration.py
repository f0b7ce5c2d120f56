"""A judge's calibration, and the file to commit. It holds no item's text or annotator's name."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field, ValidationError, computed_field

from quorum.analysis.calibration.record import CALIBRATED_KAPPA, JudgeCalibration
from quorum.config.base import Frozen
from quorum.core.errors import QuorumError, invalid
from quorum.gate.findings import Derived
from quorum.io.files import read_document, save_text
from quorum.version import __version__

# A judge counts on a suite with the kappa that a run's needs, on at least so many cases.
FEWEST_GOLDEN_CASES = 10


class Agreement(Frozen):
    """A judge's agreement with a golden set's labels on one dimension."""

    # Cohen's kappa with quadratic weights. None where the labels do not vary.
    kappa: float | None = Field(le=1)
    ci_low: float | None
    ci_high: float | None
    exact: float = Field(ge=0, le=1)
    # The judge's mean score less that of the labels.
    bias: float


class Calibration(Derived):
    """One judge against people: on a golden set's scores, or on a run's votes in one language."""

    version: str = __version__
    judge_model: str
    # From `judge_key` on a golden set, and from `calibration_key` on a run.
    judge_key: str | None = None
    # The key says nothing of where the judge was called.
    at_any_address: bool = False

    golden_set: str | None = None
    rubric_hash: str | None = None
    # Cases that both the labels and the judge scored, and those on which the judge failed.
    n_cases: int = Field(default=0, ge=0)
    n_missing: int = Field(default=0, ge=0)
    dimensions: dict[str, Agreement] = Field(default={})

    judge: str | None = None
    task: str | None = None
    language: str | None = None
    votes: JudgeCalibration | None = None

    @computed_field
    @property
    def kappa(self) -> float | None:
        """On a golden set, the weakest dimension's. Pooling them would reward constant scores."""
        kappas = (found.kappa for found in self.dimensions.values() if found.kappa is not None)
        return self.votes.kappa if self.votes else min(kappas, default=None)

    @computed_field
    @property
    def calibrated(self) -> bool:
        return self.votes.calibrated if self.votes else self.shortfall is None

    @property
    def shortfall(self) -> str | None:
        """Why this agreement with a golden set does not let the judge count, if it does not."""
        if self.n_cases < FEWEST_GOLDEN_CASES:
            return f"it was measured on {self.n_cases} cases, fewer than {FEWEST_GOLDEN_CASES}"
        if self.kappa is None:
            return "the golden set gives every case the same scores, so it can show no agreement"
        if self.kappa < CALIBRATED_KAPPA:
            return f"its kappa is {self.kappa:.3f}, below {CALIBRATED_KAPPA:.2f}"
        return None


class _File(Frozen):
    version: str = __version__
    calibrations: list[Calibration] = Field(min_length=1)


def write_calibrations(path: Path, calibrations: Sequence[Calibration]) -> None:
    file = _File(calibrations=calibrations)
    save_text(path, file.model_dump_json(indent=1) + "\n")


def read_calibrations(path: Path, for_run: bool) -> list[Calibration]:
    """The file's calibrations on votes, for a run, or on a golden set, for a suite."""
    # Not at the top, as a suite without a judge starts without the store's libraries.
    from quorum.store.upgrade import upgraded_calibrations

    try:
        saved = _File.model_validate(upgraded_calibrations(read_document(path))).calibrations
    except ValidationError as error:
        problem = invalid(f"{path} is not as `quorum calibrate` wrote it", error)
        raise QuorumError(f"{str(problem).rstrip('.')}. Calibrate again.") from None
    if fitting := [found for found in saved if bool(found.votes) == for_run]:
        return fitting
    other, flags = ("suite", "--run-id RUN") if for_run else ("run", "--suite FILE")
    raise QuorumError(
        f"{path} calibrates the judge of a {other}. Write one with `quorum calibrate {flags}`."
    )
