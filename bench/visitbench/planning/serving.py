"""Which cohorts a model can serve, and what it reads of them."""

from collections.abc import Collection

from visitbench.core.errors import InputError, unknown
from visitbench.core.model import Model
from visitbench.core.names import ATTRIBUTES, STREAMS, ObjectiveName
from visitbench.core.records import plain_name
from visitbench.core.schema import Need, Schema
from visitbench.core.task import load_task
from visitbench.core.words import listed
from visitbench.evaluation.objectives import OBJECTIVES
from visitbench.store.records import Entrant

_LACKS: dict[Need, str] = {
    "drug_labels": "drugs as both inputs and targets",
    "interactions": "drug interactions, which need ATC classes and reference tables",
    "molecules": "molecules, which need ATC classes and reference tables",
    "repeats": "repeated drugs as targets (cohort.repeats=true)",
    "drugs_in_every_visit": "drugs in every input visit, as the prescriptions task has them",
}


def objectives_of(model: type[Model]) -> tuple[ObjectiveName, ...]:
    return model.objectives or (load_task(model.task).objective,)


def readable_by(model: type[Model], schema: Schema | None = None) -> tuple[str, ...]:
    """Streams, and `attributes`. Empty for a control that reads nothing."""
    reads = model.reads_on(schema) if schema else model.reads
    if reads is None:
        task = load_task(model.task)
        return task.inputs or task.streams
    return reads


def why_not_for(model: type[Model], objective: ObjectiveName, offered: Collection[str]) -> str:
    """Why it cannot serve a cohort with this objective and these inputs; empty if it may."""
    kinds = {name if name in STREAMS else ATTRIBUTES for name in offered}
    readable = readable_by(model)
    unread = bool(readable) and kinds.isdisjoint(readable)
    if objective not in objectives_of(model):
        if model.objectives is None or unread:
            return f"is a model for {model.task}"
        return f"does not predict {OBJECTIVES[objective].predicts}"
    if unread:
        return f"reads only {listed(readable)}, which cohort.inputs does not offer"
    return ""


def inputs_of(model: type[Model], schema: Schema, entrant: Entrant) -> tuple[str, ...]:
    """What the model can read of the cohort's inputs, narrowed by its own key `inputs`."""
    offered = {plain_name(name): name for name in schema.inputs}
    readable = readable_by(model, schema)
    for name in entrant.inputs:
        if plain_name(name) not in offered:
            raise InputError(
                f"{entrant.name}: {unknown('input', name, schema.inputs)} cohort.inputs offers them."
            )
    wanted = [offered[plain_name(name)] for name in entrant.inputs] or schema.inputs
    return tuple(
        name
        for name in schema.inputs
        if name in wanted and (name if name in schema.streams else ATTRIBUTES) in readable
    )


def why_not(model: type[Model], schema: Schema, inputs: Collection[str]) -> str:
    """Why it cannot run on this cohort with these inputs; empty if it can."""
    if reason := why_not_for(model, schema.objective, schema.inputs):
        return reason
    if readable_by(model, schema) and not inputs:
        return "reads none of the inputs that it is given"
    seen = schema.reading(inputs)
    lacking = [need for need in _LACKS if need in model.needs and not seen.has(need)]
    if lacking and not schema.drug_labels and lacking != ["drugs_in_every_visit"]:
        return "needs drugs as its targets"
    return f"needs {_LACKS[lacking[0]]}" if lacking else ""
