"""`bench list`."""

from typing import Annotated

from typer import Option

from visitbench.core.loading import resolve

_METRICS = {
    "sets": (
        "hit@K, ndcg@K, recall@K, precision@K, hit@K_all, ndcg@K_all, prauc, f1, jaccard, set_size, ddi, "
        "ddi_truth"
    ),
    "labels": "micro_precision, micro_recall, micro_f1, micro_auc, macro_precision, macro_recall, macro_f1, "
    "macro_auc, macro_f1_harmonic, auc:LABEL",
    "binary": "auroc, auprc, precision, recall, f1",
    "all": "brier, ece, module:function",
}
_TASKS = {
    "prescriptions": "A visit's drugs, from earlier visits",
    "notes": "A visit's conditions, from its note and earlier ones",
    "medications": "A visit's drugs, from its own diagnoses and procedures and earlier visits",
    "diagnoses": "A visit's new diagnoses, from earlier visits",
    "outcome": "A visit's 0/1 attribute, from earlier visits",
    "readmission": "Whether another visit starts soon after this one ends",
}


def list_(
    suite: Annotated[
        str | None, Option(metavar="NAME", help="Print this suite's file, to copy and edit.")
    ] = None,
) -> None:
    """List the suites, tasks, models, sources and metrics."""
    from visitbench.cli.display import show_table
    from visitbench.planning.catalog import MODELS
    from visitbench.planning.suite import built_in_suites, load_suite, suite_file

    if suite is not None:
        print(suite_file(suite).read_text(encoding="utf-8"), end="")
        return
    suites = ((name, load_suite(name).description) for name in built_in_suites())
    show_table("Suites", ("Name", "What it runs"), suites)
    show_table("Tasks", ("Name", "What is predicted"), _TASKS.items())
    models = ((id_, model.role, model.title) for id_, model in MODELS.items())
    show_table("Models", ("ID", "Role", "In tables"), models)
    show_table(
        "Sources", ("Name", "What --data holds"), resolve("visitbench_cohorts.formats:FORMATS").items()
    )
    show_table("Metrics", ("Objective", "Names"), _METRICS.items())
