"""The built-in models by ID. Nothing here imports them."""

from collections.abc import Mapping
from typing import Any

from visitbench.store.records import Entrant, Role


def _model(id_: str, role: Role, title: str, reference: str, **fixed: Any) -> Entrant:
    return Entrant(id=id_, name=id_, title=title, role=role, reference=reference, fixed=fixed)


FILE = "file:"
"""What begins the name of a model whose scores are read from a file."""
_P, _N = "visitbench_baselines.prescriptions.", "visitbench_baselines.notes."
_ARCI, _DSLAM = "visitbench_models.arci:Arci", "visitbench_models.dslam:Dslam"
_WORDS, _BERT = _N + "networks:Word2vecNetwork", _N + "networks:BertNetwork"

_BUILT_IN = (
    _model("popularity", "control", "Popularity", _P + "controls:Popularity"),
    _model("copy-last", "control", "Copy last visit", _P + "controls:CopyLast"),
    _model("personal", "control", "Personal frequency", _P + "controls:Personal"),
    _model("logistic", "control", "Logistic regression", _P + "logistic:Logistic"),
    _model("dr-agent", "baseline", "Dr. Agent", _P + "dr_agent:DrAgent"),
    _model("retain", "baseline", "RETAIN", _P + "retain:Retain"),
    _model("micron", "baseline", "MICRON", _P + "micron:Micron"),
    _model("safedrug", "baseline", "SafeDrug", _P + "safedrug:SafeDrug"),
    _model("molerec", "baseline", "MoleRec", _P + "molerec:MoleRec"),
    _model("gamenet", "baseline", "GAMENet", _P + "gamenet:GameNet"),
    _model("transformer", "baseline", "Transformer", _P + "transformer:Transformer"),
    _model("arci-no-intent", "ablation", "ARCI without intents", _ARCI, intents=False, contrast_weight=0.0),
    _model("arci-no-contrast", "ablation", "ARCI without contrast", _ARCI, contrast_weight=0.0),
    _model("arci", "proposed", "ARCI", _ARCI),
    _model("knn", "baseline", "TIFU-KNN", _P + "knn:Knn"),
    _model("boosting", "baseline", "Boosting", _P + "boosting:Boosting"),
    _model("carry", "baseline", "Carry", "visitbench_models.carry:Carry"),
    _model("prevalence", "control", "Prevalence", _N + "controls:Prevalence"),
    _model("tfidf", "control", "TF-IDF", _N + "controls:Tfidf"),
    _model("svm", "baseline", "SVM", _N + "classical:Svm"),
    _model("xgboost", "baseline", "XGBoost", _N + "classical:Xgboost"),
    _model("caml", "baseline", "CAML", _WORDS, pooling="label", visits="none"),
    _model("caml-self", "baseline", "CAML (self)", _WORDS, pooling="self", visits="none"),
    _model("caml-bert", "baseline", "CAML+B", _BERT, pooling="label", visits="none"),
    _model("caml-self-bert", "baseline", "CAML (self)+B", _BERT, pooling="self", visits="none"),
    _model("gru-caml-bert", "baseline", "G+CAML+B", _BERT, pooling="label", visits="gru"),
    _model("gru-caml-self-bert", "baseline", "G+CAML (self)+B", _BERT, pooling="self", visits="gru"),
    _model("retain-notes", "baseline", "RETAIN", _WORDS, pooling="mean", visits="retain"),
    _model("retain-bert", "baseline", "RETAIN+B", _BERT, pooling="mean", visits="retain"),
    _model("dipole", "baseline", "DIPOLE", _WORDS, pooling="mean", visits="dipole"),
    _model("dipole-bert", "baseline", "DIPOLE+B", _BERT, pooling="mean", visits="dipole"),
    _model("dslam-self", "ablation", "DSLAM (self)", _DSLAM, attention="self"),
    _model("dslam", "proposed", "DSLAM", _DSLAM),
    _model("tfidf-history", "baseline", "TF-IDF with history", _N + "controls:TfidfHistory"),
    Entrant(id="ensemble", name="ensemble", title="Ensemble", role="ensemble", reference="", kind="ensemble"),
)
MODELS: Mapping[str, Entrant] = {model.id: model for model in _BUILT_IN}
