import pytest

from tests.support.gates import command_line


@pytest.fixture
def quorum(monkeypatch, capsys):
    return command_line(monkeypatch, capsys)
