"""The built-in models by ID. Nothing here imports them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from visitbench.core.settings import Task

Role = Literal["control", "baseline", "user", "ablation", "proposed"]


@dataclass(frozen=True)
class Entry:
    task: Task
    role: Role
    title: str
    """Its name in the paper's tables."""
    reference: str
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """The config values that make this variant what it is."""


def _drugs(role: Role, title: str, reference: str, **fixed: Any) -> Entry:
    return Entry("prescriptions", role, title, reference, fixed)


def _notes(role: Role, title: str, reference: str, **fixed: Any) -> Entry:
    return Entry("notes", role, title, reference, fixed)


_P, _N = "visitbench_baselines.prescriptions.", "visitbench_baselines.notes."
_ARCI, _DSLAM = "visitbench_models.arci:Arci", "visitbench_models.dslam:Dslam"
_WORDS, _BERT = _N + "networks:Word2vecNetwork", _N + "networks:BertNetwork"

MODELS: Mapping[str, Entry] = {
    "popularity": _drugs("control", "Popularity", _P + "controls:Popularity"),
    "copy-last": _drugs("control", "Copy last visit", _P + "controls:CopyLast"),
    "logistic": _drugs("control", "Logistic regression", _P + "logistic:Logistic"),
    "dr-agent": _drugs("baseline", "Dr. Agent", _P + "dr_agent:DrAgent"),
    "retain": _drugs("baseline", "RETAIN", _P + "retain:Retain"),
    "micron": _drugs("baseline", "MICRON", _P + "micron:Micron"),
    "safedrug": _drugs("baseline", "SafeDrug", _P + "safedrug:SafeDrug"),
    "molerec": _drugs("baseline", "MoleRec", _P + "molerec:MoleRec"),
    "gamenet": _drugs("baseline", "GAMENet", _P + "gamenet:GameNet"),
    "transformer": _drugs("baseline", "Transformer", _P + "transformer:Transformer"),
    "arci-no-intent": _drugs("ablation", "ARCI without intents", _ARCI, intents=False, contrast_weight=0.0),
    "arci-no-contrast": _drugs("ablation", "ARCI without contrast", _ARCI, contrast_weight=0.0),
    "arci": _drugs("proposed", "ARCI", _ARCI),
    "prevalence": _notes("control", "Prevalence", _N + "controls:Prevalence"),
    "tfidf": _notes("control", "TF-IDF", _N + "controls:Tfidf"),
    "svm": _notes("baseline", "SVM", _N + "classical:Svm"),
    "xgboost": _notes("baseline", "XGBoost", _N + "classical:Xgboost"),
    "caml": _notes("baseline", "CAML", _WORDS, pooling="label", visits="none"),
    "caml-self": _notes("baseline", "CAML (self)", _WORDS, pooling="self", visits="none"),
    "caml-bert": _notes("baseline", "CAML+B", _BERT, pooling="label", visits="none"),
    "caml-self-bert": _notes("baseline", "CAML (self)+B", _BERT, pooling="self", visits="none"),
    "gru-caml-bert": _notes("baseline", "G+CAML+B", _BERT, pooling="label", visits="gru"),
    "gru-caml-self-bert": _notes("baseline", "G+CAML (self)+B", _BERT, pooling="self", visits="gru"),
    "retain-notes": _notes("baseline", "RETAIN", _WORDS, pooling="mean", visits="retain"),
    "retain-bert": _notes("baseline", "RETAIN+B", _BERT, pooling="mean", visits="retain"),
    "dipole": _notes("baseline", "DIPOLE", _WORDS, pooling="mean", visits="dipole"),
    "dipole-bert": _notes("baseline", "DIPOLE+B", _BERT, pooling="mean", visits="dipole"),
    "dslam-self": _notes("ablation", "DSLAM (self)", _DSLAM, attention="self"),
    "dslam": _notes("proposed", "DSLAM", _DSLAM),
}
