"""A suite with the command line's changes, and the cohorts that it asks for."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from visitbench.core.errors import InputError, TaskUnavailableError
from visitbench.core.files import new_folder
from visitbench.core.loading import resolve
from visitbench.core.settings import Protocol
from visitbench.core.summary import CohortRequest, CohortSummary
from visitbench.sweep.code import code_digest
from visitbench.sweep.records import Search
from visitbench.sweep.settings import SUITE_KEYS, Settings, cohort_settings, flatten
from visitbench.sweep.store import Store
from visitbench.sweep.suite import Suite, load_suite, suite_name, validated

PREPARE = "visitbench_cohorts.prepare:prepare_cohort"
SIMULATE = "visitbench_cohorts.simulator:simulate"
PUBLISHED = "-published"


@dataclass(frozen=True)
class Request:
    suite_name: str
    data: Sequence[Path] = ()
    reference: Path | None = None
    name: str | None = None
    models: Sequence[str] = ()
    splits: int | None = None
    seed: int | None = None
    search: Search | None = None
    trials: int | None = None
    settings: Settings = field(default_factory=dict)
    protocol: Protocol = "clean"

    @cached_property
    def suite(self) -> Suite:
        changes = {"seed": self.seed, "search": self.search, "trials": self.trials}
        changes |= {key: self.settings.get(key) for key in SUITE_KEYS}
        given = {key: value for key, value in changes.items() if value is not None}
        return validated(Suite, load_suite(self.suite_name).model_dump() | given, "--set")

    @property
    def run_name(self) -> str:
        """The folder under `--out`."""
        name = suite_name(self.suite_name) if self.name is None else self.name
        if not re.fullmatch(r"[^./\\\0][^/\\\0]{0,99}", name):
            raise InputError(f"'{name}' cannot name a results folder. Give a plain --name, such as site-b.")
        return name.removesuffix(PUBLISHED) + PUBLISHED if self.protocol == "published" else name

    @property
    def simulated(self) -> bool:
        return bool(self.suite.simulate) and not self.data

    def layers(self, cohort: str) -> list[Settings]:
        """The settings for one cohort, the strongest last."""
        typed = {key: value for key, value in self.settings.items() if key not in SUITE_KEYS}
        return [flatten(self.suite.set), flatten(self.suite.cohorts[cohort].set), typed]

    def cohort_request(self, cohort: str, data: tuple[Path, ...]) -> CohortRequest:
        settings = cohort_settings([flatten(self.suite.defaults), *self.layers(cohort)])
        return CohortRequest(self.suite.cohorts[cohort].task, data, self.reference, settings, self.protocol)


def find_data(given: Sequence[Path]) -> tuple[Path, ...]:
    paths = tuple(path.expanduser() for path in given or [Path(os.environ.get("BENCH_DATA") or "data")])
    for path in paths:
        if not path.exists():
            hint = "" if given else " Give --data, or try `bench run --suite demo`, which needs none."
            raise InputError(f"There is no data at {path}.{hint}")
    return paths


def prepare_cohorts(
    request: Request, names: Sequence[str], store: Store
) -> tuple[dict[str, CohortSummary], dict[str, str]]:
    """Build or find these cohorts. Also returns the optional ones that the data lacks, with the reason."""
    data = (_simulated(request, store),) if request.simulated else find_data(request.data)
    wanted = {name: request.cohort_request(name, data) for name in names}
    summaries: dict[str, CohortSummary] = {}
    skipped: dict[str, str] = {}
    for name, cohort_request in wanted.items():
        try:
            summaries[name] = resolve(PREPARE)(cohort_request, store.cohorts)
        except TaskUnavailableError as error:
            if not request.suite.cohorts[name].optional or len(skipped) + 1 == len(names):
                raise
            skipped[name] = str(error)
    return summaries, skipped


def _simulated(request: Request, store: Store) -> Path:
    folder = store.cache / f"simulated-{request.suite.simulate}-{code_digest(SIMULATE)}"
    if not folder.is_dir():
        with new_folder(folder) as draft:
            resolve(SIMULATE)(draft, request.suite.simulate, 0)
    return folder
