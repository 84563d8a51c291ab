"""Check a request from end to end and lay out its searches, before anything trains."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from visitbench.core.errors import InputError
from visitbench.core.names import CODES, STREAMS
from visitbench.core.summary import CohortSummary
from visitbench.core.words import unique
from visitbench.planning.entrants import Terms, check_keys, class_of, look_up, trained
from visitbench.planning.imports import ScoreFile
from visitbench.planning.reporting import suite_report
from visitbench.planning.request import Request, prepare_cohorts
from visitbench.planning.search import Search
from visitbench.planning.serving import readable_by, why_not, why_not_for
from visitbench.planning.settings import flatten
from visitbench.planning.splitting import make_splits, split_settings
from visitbench.planning.suite import suite_name
from visitbench.store.cohorts import read_cohort, read_examples, write_split
from visitbench.store.records import CohortRecord, Entrant, RunRecord, SearchRecord
from visitbench.store.store import Store


@dataclass(frozen=True)
class Plan:
    run: RunRecord
    searches: list[Search]
    earlier: RunRecord | None
    """The last run under this name."""


def make_plan(request: Request, store: Store) -> Plan:
    suite, entrants = request.suite, _entrants(request)
    for name in entrants:
        split_settings(request, name)  # A mistyped one is refused before any file is read.
    summaries, skipped = prepare_cohorts(request, list(entrants), store)
    run = RunRecord(
        name=request.run_name,
        suite=suite_name(request.suite_name),
        protocol=request.protocol,
        seed=suite.seed,
        search=suite.search,
        trials=suite.trials,
        cohorts=[_admit(request, name, found, entrants[name], store) for name, found in summaries.items()],
        skipped=skipped,
    )
    imported = _import_files(run, store)
    earlier = store.run(run.name)
    _require_asked_models(request, run)
    _require_same_data(request, run, earlier, store)
    run.report = suite_report(suite, run, store)
    searches = []
    for cohort in run.cohorts:
        for entrant in cohort.models:
            if entrant.kind != "trained":
                continue
            data = read_examples(store, cohort.summary.digest, entrant.inputs).digest
            searches += [
                Search(run, cohort, entrant, data, at, suite.search_batch) for at in range(cohort.splits)
            ]
    run.searches = [search.record for search in searches] + imported
    return Plan(run, searches, earlier)


def _import_files(run: RunRecord, store: Store) -> list[SearchRecord]:
    imported = []
    for cohort in run.cohorts:
        for entrant in [entrant for entrant in cohort.models if entrant.kind == "file"]:
            imported += (found := ScoreFile(entrant.name, cohort, run.protocol, store).searches())
            if not found:
                cohort.models.remove(entrant)
                cohort.left_out[entrant.name] = "has no rows for this cohort"
    return imported


def _terms(request: Request, cohort: str) -> Terms:
    suite = request.suite
    return Terms(request.layers(cohort), [flatten(suite.defaults)], suite.search != "none", request.protocol)


def _entrants(request: Request) -> dict[str, list[Entrant]]:
    """Each cohort's models. `--models` replaces the suite's lists, and skips the cohorts that none serves."""
    suite, entrants = request.suite, {}
    refusals: dict[str, list[str]] = {name: [] for name in trained(request.asked)}
    for cohort, experiment in suite.cohorts.items():
        task, terms = request.task(cohort), _terms(request, cohort)
        for layer in (*terms.defaults, *terms.layers):
            check_keys(layer, [*request.asked, *suite.models], request.cohort_keys)
        offered = request.task_settings[cohort].inputs or task.inputs or CODES
        names = request.asked or unique(experiment.models)
        reasons = {name: why_not_for(class_of(name), task.objective, offered) for name in refusals}
        for name, reason in reasons.items():
            refusals[name].append(reason)
        serving = [name for name in names if not reasons.get(name) and look_up(name).kind != "ensemble"]
        if serving or not refusals:
            # A model for another kind of data, asked for along with these, is not worth a remark here.
            names = [name for name in names if not reasons.get(name) or _reads_some(name, offered)]
            entrants[cohort] = [terms.configure(name) for name in names]
    for name, found in refusals.items():
        if all(found):
            raise InputError(f"{name} {found[-1]}, so it serves no cohort of this suite.")
    return entrants


def _reads_some(name: str, offered: Collection[str]) -> bool:
    return any(stream in offered for stream in readable_by(class_of(name)) if stream in STREAMS)


def _admit(
    request: Request, name: str, summary: CohortSummary, configured: list[Entrant], store: Store
) -> CohortRecord:
    cohort, terms = read_cohort(store, summary.digest), _terms(request, name)
    splits, design = make_splits(request, name, cohort, summary)
    entrants = {entrant.name: entrant for entrant in configured}
    reasons = {}
    for model in trained(entrants):
        entrants[model] = terms.enter(entrants[model], cohort.schema)
        reasons[model] = why_not(class_of(model), cohort.schema, entrants[model].inputs)
    members = [entrants[model] for model, reason in reasons.items() if not reason]
    for entrant in configured:
        if entrant.kind == "ensemble":
            read = [one for one in cohort.schema.inputs if any(one in member.inputs for member in members)]
            entrants[entrant.name] = entrant.model_copy(update={"inputs": tuple(read)})
            reasons[entrant.name] = "needs two other models in the run" if len(members) < 2 else ""
    return CohortRecord(
        name=name,
        settings=request.task_settings[name].model_dump(mode="json"),
        summary=summary,
        design=design,
        rows=[write_split(store, split) for split in splits],
        models=[entrant for model, entrant in entrants.items() if not reasons.get(model)],
        left_out={model: reason for model, reason in reasons.items() if reason},
    )


def _require_asked_models(request: Request, run: RunRecord) -> None:
    admitted = run.models
    reasons = {name: reason for cohort in run.cohorts for name, reason in cohort.left_out.items()}
    # A suite may leave models out, as long as one is left.
    required = request.asked if request.asked or admitted else reasons
    for name in required:
        if name not in admitted:
            reason = reasons.get(name) or f"has no cohort. {next(iter(run.skipped.values())).rstrip('.')}"
            raise InputError(f"{name} {reason}.")


def _require_same_data(request: Request, run: RunRecord, earlier: RunRecord | None, store: Store) -> None:
    """A folder's tables are only replaced by a run on the same data under the same protocol."""
    folder, advice = store.out / run.name, "Give this run its own folder with --name."
    if earlier is None:
        if run.name not in store.run_names() and folder.exists() and not _replaceable(folder):
            raise InputError(f"{folder} already holds files that this store did not write. {advice}")
        return
    if earlier.protocol != run.protocol:
        raise InputError(f"{folder} holds results under the {earlier.protocol} protocol. {advice}")
    resimulated = request.simulated and all(cohort.summary.simulated for cohort in earlier.cohorts)
    pairs = list(product(earlier.cohorts, run.cohorts))
    alike = [(old, new) for old, new in pairs if old.summary.task == new.summary.task]
    if not (resimulated or any(_same_data(old, new) for old, new in alike or pairs)):
        raise InputError(f"{folder} holds results on other data. {advice}")


def _same_data(old: CohortRecord, new: CohortRecord) -> bool:
    before, now = (set(cohort.summary.files.values()) for cohort in (old, new))
    if old.summary.task != new.summary.task:
        return bool(before & now)
    # A setting, such as the ICU filter, can change which of a release's files are read.
    nested = old.settings != new.settings and (before < now or now < before)
    return old.summary.digest == new.summary.digest or before == now or nested


def _replaceable(folder: Path) -> bool:
    return folder.is_dir() and not any(folder.iterdir())
