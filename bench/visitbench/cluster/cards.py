"""Whether a GPU can compute, and what to do if it cannot."""

import re
import warnings

_ADVICE = (
    "If the driver or the card is older than this torch supports, install a torch built for an older CUDA, "
    "as docs/clusters.md shows. --gpus 0 runs on the CPU."
)


def card_problem() -> str:
    """Run a kernel on the first visible card. Empty if that worked."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(64, 64, device="cuda")
            return "" if (ones @ ones).sum().item() == 64**3 else "it gave a wrong product"
    except (RuntimeError, AssertionError) as error:
        first = re.split(r"\n|(?<=\.) ", str(error).strip())[0].rstrip(".")
        return f"torch {torch.__version__} cannot compute on it ({first})"


def no_card_works(problem: str) -> str:
    return f"No GPU works: {problem}. {_ADVICE}"
