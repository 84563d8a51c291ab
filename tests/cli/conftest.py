import signal
import sys

import pytest

from visitbench.cli.main import main


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """The command in this process, for all that needs no Ray."""

    def call(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["bench", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        said = capsys.readouterr()
        assert exit_.value.code == status, said
        return said.err if status == 2 else said.out

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    return call
