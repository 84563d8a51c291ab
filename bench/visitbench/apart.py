"""`run_suite` in a fresh process, for a caller whose own may already have imported Ray or a model's file."""

import pickle
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from visitbench.cluster.sweep import Watcher, Where, run_suite
from visitbench.core.errors import InputError, RunStopped
from visitbench.planning.request import Request
from visitbench.results.runs import Results


def run_apart(request: Request, out: Path, where: Where, watcher: Watcher) -> Results:
    """What the process prints is printed here, so that a notebook shows it."""
    with TemporaryDirectory() as folder:
        letter = Path(folder, "letter")
        letter.write_bytes(pickle.dumps((request, out, where, watcher)))
        command = [sys.executable, "-P", "-m", __name__, folder]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            try:
                for line in process.stdout or ():
                    print(line, end="")
            except KeyboardInterrupt:
                process.send_signal(signal.SIGINT)
                process.communicate()
                raise
        if process.returncode:
            raise RuntimeError("The run ended with the error above. Finished trials are kept.")
        answer = pickle.loads(Path(folder, "answer").read_bytes())
    if isinstance(answer, Exception):
        raise answer
    return answer


def _answer(folder: Path) -> None:
    answer: Results | Exception
    try:
        answer = run_suite(*pickle.loads((folder / "letter").read_bytes()))
    except (InputError, RunStopped, OSError) as error:
        answer = error
    (folder / "answer").write_bytes(pickle.dumps(answer))


if __name__ == "__main__":
    _answer(Path(sys.argv[1]))
