"""`bench list`."""

from typing import Annotated

from typer import Option

from visitbench.core.loading import resolve

_METRICS = {
    "prescriptions": "hit@K, ndcg@K (K = 1, 3, 5), prauc, f1, jaccard, ddi; hit@K_all, ndcg@K_all, "
    "set_size, ddi_truth",
    "notes": "micro_precision, micro_recall, micro_f1, micro_auc, macro_precision, macro_recall, macro_f1, "
    "macro_auc; macro_f1_harmonic, auc:LABEL",
}


def list_(
    suite: Annotated[
        str | None, Option(metavar="NAME", help="Print this suite's file, to copy and edit.")
    ] = None,
) -> None:
    """List the suites, models, sources and metrics."""
    from visitbench.cli.display import show_table
    from visitbench.sweep.catalog import MODELS
    from visitbench.sweep.suite import built_in_suites, load_suite, suite_file

    if suite is not None:
        print(suite_file(suite).read_text(encoding="utf-8"), end="")
        return
    suites = ((name, load_suite(name).description) for name in built_in_suites())
    show_table("Suites", ("Name", "What it runs"), suites)
    models = ((id_, entry.task, entry.role, entry.title) for id_, entry in MODELS.items())
    show_table("Models", ("ID", "Task", "Role", "In tables"), models)
    show_table(
        "Sources", ("Name", "What --data holds"), resolve("visitbench_cohorts.formats:FORMATS").items()
    )
    show_table("Metrics", ("Task", "Names"), _METRICS.items())
