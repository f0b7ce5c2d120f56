"""What the scripts that record a release share with each other, and with the tests."""

import os
import shutil
import sys
import tarfile
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

import yaml

from tests.support.commands import command
from tests.support.server import Server

ARCHIVE = "recorded.tar.xz"


def starts_of(folder):
    return yaml.safe_load(Path(folder, "runs.yaml").read_text())


def start(run_id, arguments, server):
    arguments = arguments.replace("SERVER", server.url).split()
    return command("run", *arguments, "store=store", f"run_id={run_id}")


def succeed(arguments, status=0):
    result = command(*arguments.split())
    assert result.returncode == status, result
    return result.stdout


def result_of(results, name, out):
    """Runs the command behind one of `results`, with `out` for the folder `expected`."""
    arguments, status = results[name]
    path = Path(out, name)
    printed = succeed(arguments.replace("OUT", str(path.parent)), status)
    return path.read_text() if "OUT" in arguments else printed


def write_results(results):
    for name in results:
        text = result_of(results, name, "expected")
        Path("expected", name).write_text(text)


@contextmanager
def recording(folder, policy, chat):
    """Works in a copy of the folder, and then puts what is new there into the folder's archive."""
    with tempfile.TemporaryDirectory() as scratch, Server(policy, chat=chat) as server:
        os.environ.update(server.env)
        with chdir(shutil.copytree(folder, Path(scratch, "copy"))):
            # The folder may hold plug-ins.
            sys.path.insert(0, os.getcwd())
            given = {*os.listdir(), "__pycache__"}
            Path("expected").mkdir()
            yield server
            with tarfile.open(folder / ARCHIVE, "w:xz") as archive:
                for name in sorted({*os.listdir()} - given):
                    archive.add(name, filter=_lasting)


def _lasting(member):
    if member.name.endswith((".html", ".md", ".log")):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)
