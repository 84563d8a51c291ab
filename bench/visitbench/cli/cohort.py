"""`bench cohort`."""

import json
from typing import TYPE_CHECKING

from visitbench.cli import options

if TYPE_CHECKING:
    from visitbench.core.summary import CohortSummary


def cohort(
    suite: options.Suite,
    data: options.Data = None,
    reference: options.Reference = None,
    set_: options.Set = None,
    protocol: options.Protocol = "clean",
    out: options.Out = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    """Build a suite's cohorts, and show the count at every filter."""
    from visitbench.planning.request import Request, prepare_cohorts
    from visitbench.planning.settings import COHORT, SUITE_KEYS, parse_settings
    from visitbench.store.opening import create_store

    request = Request(suite, data or (), reference, settings=parse_settings(set_ or ()), protocol=protocol)
    if others := {k: v for k, v in request.settings.items() if not k.startswith((COHORT, *SUITE_KEYS))}:
        from visitbench.planning.entrants import check_keys

        check_keys(others, request.suite.models, request.cohort_keys)
    summaries, skipped = prepare_cohorts(request, list(request.suite.cohorts), create_store(out))
    if as_json:
        cohorts = [{"name": name} | found.model_dump(exclude={"names"}) for name, found in summaries.items()]
        print(json.dumps({"cohorts": cohorts, "skipped": skipped}, indent=2))
        return
    for name, found in summaries.items():
        _show(name, found)
    for name, reason in skipped.items():
        print(f"{name}: skipped. {reason}")


def _show(name: str, found: "CohortSummary") -> None:
    from visitbench.cli.display import say, show_table

    steps = ((step.name, step.unit, step.count, step.dropped or "") for step in found.steps)
    show_table(f"{name}: {found.source}", ("Step", "Unit", "Left", "Dropped"), steps, numbers_from=2)
    sizes = {"Patients": found.patients, "Examples": found.examples, "Labels": found.labels}
    figures: dict[str, object] = {**sizes, "True labels": found.positives}
    figures |= {label: int(x) if x == int(x) else f"{x:,.2f}" for label, x in found.statistics.items()}
    if found.coverage is not None:
        figures["Drug codes mapped"] = f"{found.coverage:.1%}"
    show_table("Statistics", ("", "Value"), figures.items(), numbers_from=1)
    if found.unmapped:
        show_table("Commonest unmapped codes", ("Code", "Rows"), found.unmapped.items(), numbers_from=1)
    say(f"Inputs: {', '.join(found.inputs)}. Attributes: {', '.join(found.attributes) or 'none'}.\n")
    for caveat in found.caveats:
        say(f"{caveat}\n")
