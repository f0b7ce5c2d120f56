import pytest

from tests.support.gates import command_line


@pytest.fixture
def quorum(capsys):
    return command_line(capsys)
