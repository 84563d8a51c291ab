"""What has to be said wherever a cohort's scores are shown."""

from visitbench.core.summary import SIMULATED_CAVEAT
from visitbench.core.words import counted, listed, unique
from visitbench.results.runs import Results
from visitbench.store.records import FORMAT, CohortRecord, RunRecord

_PUBLISHED_CAVEAT = (
    "Made under the published protocol, which chooses epochs, thresholds and hyperparameters on the test "
    "patients: these scores are optimistic."
)
_FORMAT_1_CAVEAT = (
    "Made by the rules of visitbench 0.1 (store format 1): only popularity was barred from drugs already "
    "had, networks stopped at a fixed cap on epochs, thresholds were tenths or 0.5, and drugs had all of "
    "their ATC classes. Run the suite again for today's rules."
)


def data_caveats(run: RunRecord, cohort: CohortRecord) -> list[str]:
    """What must be said of anything trained on this cohort under this run's rules."""
    caveats = [*cohort.summary.caveats, *cohort.design.caveats]
    if run.protocol == "published":
        caveats.append(_PUBLISHED_CAVEAT)
    if run.format < FORMAT:
        caveats.append(_FORMAT_1_CAVEAT)
    return caveats


def shortfall(results: Results, cohort: CohortRecord) -> str:
    """Empty if every search has a result."""
    searches = [search for search in results.searches if search.record.cohort == cohort.name]
    parts = []
    if missing := sum(search.chosen is None for search in searches):
        parts.append(f"{missing} of {len(searches)} model and split pairs have no result")
    if failed := {key for search in searches for key in search.record.failed}:
        parts.append(f"{counted(len(failed), 'trial')} failed")
    return f"Incomplete: {listed(parts)}." if parts else ""


def figure_caveats(results: Results, cohort: CohortRecord) -> list[str]:
    """Those without which a figure would mislead, wherever it is pasted."""
    caveats = []
    if cohort.summary.simulated:
        caveats.append(SIMULATED_CAVEAT)
    if results.run.protocol == "published":
        caveats.append(_PUBLISHED_CAVEAT)
    if results.run.format < FORMAT:
        caveats.append("Made by the rules of visitbench 0.1.")
    return unique([*caveats, shortfall(results, cohort)])
