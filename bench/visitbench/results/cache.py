"""What is derived from stored predictions, kept so that each is computed once."""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from visitbench.core.code import code_digest
from visitbench.core.fingerprints import digest_of
from visitbench.store.sealed import read_sealed, write_sealed
from visitbench.store.store import Store


def recalled(
    store: Store,
    maker: str,
    deciding: object,
    wanted: Iterable[str],
    compute: Callable[[list[str]], Mapping[str, Any]],
) -> dict[str, Any]:
    """JSON values by name. `compute` gets the missing names; `maker` is the code that decides them."""
    path = store.cache / "derived" / f"{digest_of([code_digest(maker), deciding])}.json"
    known, wanted = json.loads(read_sealed(path) or "{}"), list(wanted)
    if missing := [name for name in wanted if name not in known]:
        text = json.dumps(known | dict(compute(missing)))
        known = json.loads(text)
        with suppress(OSError):  # A folder that may only be read can still be scored.
            write_sealed(path, text)
    return {name: known[name] for name in wanted}


def recalled_one(store: Store, maker: str, deciding: object, compute: Callable[[], Any]) -> Any:
    return recalled(store, maker, deciding, [""], lambda _: {"": compute()})[""]
