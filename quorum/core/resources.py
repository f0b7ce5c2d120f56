"""Where the shipped configuration and examples lie."""

from collections.abc import Container, Sequence
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]

# The wheel carries these inside the package; a checkout has them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent
CONF, EXAMPLES = _ROOT / "conf", _ROOT / "examples"


def config_groups(
    folders: Sequence[Path] = (CONF,), group: str = "*"
) -> dict[str, dict[str, Path]]:
    """Each config group's files by name. Of two with one name, the earlier folder's is taken."""
    groups: dict[str, dict[str, Path]] = {}
    for folder in folders:
        for path in sorted(folder.glob(f"{group}/*.y*ml")):
            groups.setdefault(path.parent.name, {}).setdefault(path.stem, path)
    return groups


def shipped(group: str) -> list[str]:
    """The names of a config group's files."""
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


def known_name(given: str, known: Container[str]) -> str:
    """The name in lower case if only that is known, so that `stop=Decide` finds decide.yaml."""
    return given.lower() if given not in known and given.lower() in known else given
