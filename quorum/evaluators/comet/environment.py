"""COMET's Python environment. Its package needs older numpy and transformers than Quorum does."""

import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from quorum.core.errors import QuorumError
from quorum.core.keys import digest
from quorum.llm.providers.masking import masked_error

log = logging.getLogger(__name__)

OWN_PYTHON = "QUORUM_COMET_PYTHON"
# COMET needs setuptools' pkg_resources, and predates Lightning 2.6's stricter loading.
REQUIREMENTS = ("unbabel-comet==2.2.7", "pytorch-lightning<2.6", "setuptools<81")
# COMET needs numpy 1, which has no wheel for a later Python.
_LATEST_PYTHON = (3, 12)


def own_python() -> str | None:
    """The interpreter of an environment that the user made."""
    if not (named := os.environ.get(OWN_PYTHON)):
        return None
    if not (found := shutil.which(os.path.expanduser(named))):
        raise QuorumError(f"{OWN_PYTHON}={named} is no program. Name the environment's bin/python.")
    return found


def comet_python() -> str:
    """An interpreter that has COMET. The first call on a machine installs it."""
    if own := own_python():
        return own
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "quorum")
    folder = cache / f"comet-{digest(REQUIREMENTS, sys.version_info[:2])[:8]}"
    python, ready = folder / ("Scripts" if os.name == "nt" else "bin") / "python", folder / "ready"
    try:
        with FileLock(f"{folder}.lock"):
            if not (ready.exists() and shutil.which(python)):
                log.info("Installing COMET and PyTorch in %s. This happens once.", folder)
                _install(folder, python)
                ready.touch()
    except OSError as error:
        raise _not_installed(f"{error.strerror}: {error.filename or folder}") from None
    return str(python)


def _install(folder: Path, python: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    steps: list[list[str | Path]]
    older = "python{}.{}".format(*_LATEST_PYTHON)
    base = sys.executable if sys.version_info[:2] <= _LATEST_PYTHON else older
    if uv := shutil.which("uv"):
        steps = [
            [uv, "venv", "--quiet", "--python", base, folder],
            [uv, "pip", "install", "--quiet", "--python", python, *REQUIREMENTS],
        ]
    elif not shutil.which(base):
        raise _not_installed(f"it needs {older} or uv, and neither is on the PATH")
    else:
        steps = [
            [base, "-I", "-m", "venv", folder],
            [python, "-I", "-m", "pip", "install", "--quiet", *REQUIREMENTS],
        ]
    for step in steps:
        # Outside the user's project, whose own constraints uv would apply.
        done = subprocess.run(
            step, cwd=folder.parent, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode:
            printed = masked_error(done.stderr or done.stdout, None)
            raise _not_installed(" ".join(printed.split())[-300:])


def _not_installed(cause: str) -> QuorumError:
    return QuorumError(
        f"COMET could not be installed: {cause.rstrip('.')}. Run again, or install "
        f"{' '.join(map(repr, REQUIREMENTS))} elsewhere and set {OWN_PYTHON} to its python."
    )
