"""The `bench` command. Commands import their work when called, so that the light ones start at once."""

import sys
from typing import NoReturn

import typer

from visitbench.cli import check, cohort, data, export, listing, node, patients, report, run, status
from visitbench.core.errors import InputError

app = typer.Typer(
    help="Benchmark models of patients' visit histories.",
    epilog="Example: bench run --suite demo && bench report",
    add_completion=False,
    no_args_is_help=True,
    # A traceback with local variables could show patient data.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
reference = typer.Typer(
    help="The public reference tables.", epilog="Example: bench reference fetch", no_args_is_help=True
)

open_data = typer.Typer(
    help="Open data sets that need no credentials.",
    epilog="Example: bench data meps meps/",
    no_args_is_help=True,
)

for name, command, example in (
    ("run", run.run, "--suite prescriptions --data mimic-iv/ --set epochs=10"),
    ("report", report.report, "--suite demo --interval student"),
    ("status", status.status, "--suite demo --json"),
    ("cohort", cohort.cohort, "--suite prescriptions --data mimic-iv/ --set cohort.repeats=true"),
    ("export", export.export, "--suite demo --to predictions.parquet"),
    ("predict", patients.predict, "--suite demo --model arci --data new/ --to scores.csv"),
    ("explain", patients.explain, "--suite demo --model dslam --to patient.html"),
    ("check", check.check, "my_model:MyModel"),
    ("simulate", data.simulate, "simulated/ --patients 2000"),
    ("node", node.node, "--host 10.0.0.2 --address 10.0.0.1:6379"),
    ("list", listing.list_, "--suite mimic_full > mine.toml"),
):
    app.command(name, epilog=f"Example: bench {name} {example}")(command)
reference.command("fetch", epilog="Example: bench reference fetch --mirror /mnt/upstream")(data.fetch)
app.add_typer(reference, name="reference")
open_data.command("meps", epilog="Example: bench data meps meps/ --years 2017-2023")(data.meps)
app.add_typer(open_data, name="data")


def main() -> None:
    try:
        app(prog_name="bench")
    except InputError as error:
        _stop(str(error), 2)
    except OSError as error:
        if error.errno is None:
            raise
        _stop(f"{error.filename or 'Cannot read or write a file'}: {error.strerror}.", 2)


def _stop(message: str, status: int) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
