import json

import pytest
from click.testing import CliRunner

from dualflat.cli import main


class Terminal:
    """Runs commands in an empty folder, on a file named in.csv."""

    def __init__(self, folder):
        self.folder = folder

    def run(self, command, content=None, *more, stdin=None):
        if content is not None:
            data = content.encode() if isinstance(content, str) else content
            (self.folder / "in.csv").write_bytes(data)
        return CliRunner().invoke(main, [*command.split(), *more], stdin, catch_exceptions=False)

    def json(self, command, content=None, *more, **options):
        result = self.run(command, content, *more, "--json", **options)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def error(self, command, content=None, *more):
        result = self.run(command, content, *more)
        assert result.exit_code != 0 and not result.stdout
        assert {path.name for path in self.folder.iterdir()} <= {"in.csv"}
        return result.stderr


@pytest.fixture
def terminal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Terminal(tmp_path)
