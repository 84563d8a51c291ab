"""`bench predict` and `bench explain`: a trained model on single patients."""

from pathlib import Path
from typing import Annotated

from typer import Option

from visitbench.cli import options

Model = Annotated[str | None, Option(metavar="ID", help="A model of the run. Default: ours, or the paper's.")]
Cohort = Annotated[str | None, Option(metavar="NAME", help="Default: the first that has the model.")]
Split = Annotated[int, Option(min=0, metavar="N", help="Use the model trained on this split.")]

_NOTICE = "It is patient-level data, and a research output, not clinical advice."


def predict(
    suite: options.Run,
    data: Annotated[
        list[Path], Option(metavar="PATH", help="The patients to score, in any source's format.")
    ],
    model: Model = None,
    to: Annotated[
        Path | None, Option(metavar="FILE", help="A .csv or .parquet file. Default: a CSV in the store.")
    ] = None,
    cohort: Cohort = None,
    split: Split = 0,
    reference: options.Reference = None,
    set_: options.Set = None,
    out: options.Out = options.RESULTS,
) -> None:
    """Score new patients with a trained model."""
    from visitbench.cli.display import say
    from visitbench.planning.settings import parse_settings
    from visitbench.report.patients import scoring_summary
    from visitbench.results.new_scores import score_tables
    from visitbench.results.patient_files import SUFFIXES, private_target, write_tables
    from visitbench.results.runs import load_results
    from visitbench.results.trained import find_trained

    (results,) = load_results(out, suite)
    trained = find_trained(results, model, cohort, split)
    to = private_target(results.store, to, SUFFIXES) if to else results.store.new_output("scores", ".csv")
    new = trained.read_patients(data, reference, parse_settings(set_ or ()))
    write_tables(to, score_tables(trained.predictor(say), new, trained.cohort.summary.names))
    for line in (*scoring_summary(trained, new), f"Wrote {to}. {_NOTICE}"):
        say(line)


def explain(
    suite: options.Run,
    model: Model = None,
    patient: Annotated[
        str | None, Option(metavar="ID", help="Default: a test patient with a long history.")
    ] = None,
    visit: Annotated[str | None, Option(metavar="ID", help="Default: the patient's latest.")] = None,
    data: Annotated[
        list[Path] | None, Option(metavar="PATH", help="New patients. Default: the run's own cohort.")
    ] = None,
    to: Annotated[Path | None, Option(metavar="FILE.html", help="Default: a file in the store.")] = None,
    cohort: Cohort = None,
    split: Split = 0,
    reference: options.Reference = None,
    set_: options.Set = None,
    out: options.Out = options.RESULTS,
) -> None:
    """Draw why ARCI, DSLAM or RETAIN scored one patient as it did."""
    from visitbench.cli.display import say
    from visitbench.planning.settings import parse_settings
    from visitbench.report.patients import explain_patient
    from visitbench.results.patient_files import private_target
    from visitbench.results.runs import load_results
    from visitbench.results.trained import find_trained

    (results,) = load_results(out, suite)
    trained, store = find_trained(results, model, cohort, split), results.store
    to = private_target(store, to, (".html",)) if to else store.new_output("explanation", ".html")
    new = trained.read_patients(data, reference, parse_settings(set_ or ())) if data else None
    explain_patient(to, trained, new, trained.find_row(new.cohort if new else None, patient, visit), say)
    say(f"Wrote {to}, which names the patient. {_NOTICE}")
