"""How a run's text encoders differ from the DSLAM paper's."""

from pathlib import PurePath

from visitbench.core.words import listed, unique
from visitbench.report.inputs import note_configs
from visitbench.report.study import Study

_PAPERS_ENCODER = "Bio_ClinicalBERT"


def departures(study: Study) -> list[str]:
    configs, source = note_configs(study, "encoder"), study.cohort.summary.source
    encoders = unique(PurePath(str(config["encoder"])).name for _, config in configs)
    others = [name for name in encoders if _PAPERS_ENCODER.lower() not in name.lower()]
    frozen = unique(model.title for model, config in configs if config.get("frozen"))
    found = []
    if len(others) < len(encoders) and source.startswith("MIMIC"):
        found.append(
            f"{_PAPERS_ENCODER} was pretrained on MIMIC-III notes, so it may have read the test notes."
        )
    if others:
        found.append(f"Deviation from the DSLAM paper: {listed(others)} replaces its encoder.")
    if frozen:
        where = "" if all(config.get("frozen") for _, config in configs) else f" in {listed(frozen)}"
        found.append(f"Deviation from the DSLAM paper: the encoder is frozen{where}, not fine-tuned.")
    return found
