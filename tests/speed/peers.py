"""Every prescription network beside PyHealth 1.1.6, and ARCI beside its padded version.

Both sides get the same examples, molecules, width and batch size, one thread, and a process for each model.
A test pass predicts and scores the test patients, each side with its own metrics.

Usage: tests/speed/install_peer.sh && python -m tests.speed.peers [--workloads mimic] [--device cuda]
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from tests.speed.our_side import PADDED_ARCI, measure, per_example_metrics
from tests.speed.timing import BATCH, WIDTH, Timing, seconds_of
from tests.speed.workloads import WORKLOADS, build
from visitbench.evaluation.choosing import prauc
from visitbench.evaluation.thresholds import overlap
from visitbench.layers.kernels import linear

ROOT = Path(__file__).resolve().parents[2]
PEER_PYTHON = ROOT / ".venv-peer/bin/python"
NETWORKS = ("arci", "retain", "transformer", "dr-agent", "micron", "gamenet", "safedrug", "molerec")
_HEADER = (
    "Model",
    "Peer: epoch + test (s)",
    "Ours (s)",
    "Ratio",
    "Epoch ratio",
    "Batches timed",
    "Set-up (s)",
    "Peak memory (GB)",
    "Share of matmul rate",
)


def _write_inputs(folder, workload):
    """The examples, and the two tables that PyHealth would otherwise download into its home."""

    def listed(examples):
        visits, targets = (
            [[schema.drugs[drug] for drug in rows[row]] for row in range(len(rows))]
            for rows in (examples.drugs, examples.targets)
        )
        histories = ([visits[visit] for visit in examples.history[row]] for row in range(len(examples)))
        return list(zip(examples.patients.tolist(), histories, targets, strict=True))

    training, test = build(workload)
    schema, tables = training.schema, folder / ".cache/pyhealth/medcode"
    (folder / "examples.json").write_text(json.dumps([listed(training), listed(test)]))
    tables.mkdir(parents=True)
    molecules = (f"{drug}A01,,{one}" for drug, (one,) in zip(schema.labels, schema.molecules, strict=True))
    (tables / "ATC.csv").write_text("\n".join(["code,parent_code,smiles", *molecules]))
    pairs = (f"{schema.labels[first]},{schema.labels[second]}" for first, second in schema.interactions)
    (tables / "DDI_GAMENet.csv").write_text("\n".join(["ATC i,ATC j", *pairs]))


def _pyhealth(folder, model_id, budget, device):
    command = [PEER_PYTHON, "-m", "tests.speed.pyhealth_side", folder, model_id, str(budget), device]
    environment = os.environ | {"HOME": str(folder), "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"PyHealth's {model_id} failed:\n{done.stderr[-3000:]}")
    return Timing(**json.loads((folder / "timing.json").read_text()))


def _matmul_rate(device):
    """FLOP/s in float32, by the faster of torch's default library and the one that our layers use."""
    size = 1024 if device == "cpu" else 8192
    matrix = torch.rand(size, size, device=device)
    products = [lambda: matrix @ matrix, lambda: linear(matrix, matrix)]
    return 2 * size**3 / min(seconds_of(product, device) for product in 8 * products)


def _row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def _race(workload, options, rate):
    size = WORKLOADS[workload]
    print(f"\n{workload}: {size.patients:,} patients, {size.examples:,} examples, {size.drugs} drugs\n")
    _row(*_HEADER)
    _row(*["---"] * len(_HEADER))
    peers, ours = {}, {}
    with TemporaryDirectory() as folder:
        _write_inputs(Path(folder), workload)
        for model_id in options.models:
            if model_id == "arci":
                peer = measure(PADDED_ARCI, workload, options.seconds, options.device)
            else:
                peer = _pyhealth(Path(folder), model_id, options.seconds, options.device)
            our = measure(model_id, workload, options.seconds, options.device)
            peers[model_id], ours[model_id] = peer.seconds, our.seconds
            _row(
                model_id,
                f"{peer.epoch:.1f} + {peer.test_pass:.1f}",
                f"{our.epoch:.2f} + {our.test_pass:.2f}",
                f"{peer.seconds / our.seconds:.1f}x",
                f"{peer.epoch / our.epoch:.1f}x",
                f"{peer.timed_batches}, {our.timed_batches} of {our.batches}",
                f"{peer.set_up:.1f}, {our.set_up:.1f}",
                f"{peer.peak_bytes / 1e9:.2f}, {our.peak_bytes / 1e9:.2f}",
                f"{our.flops / our.epoch / rate:.0%}",
            )
    theirs, our_total = sum(peers.values()), sum(ours.values())
    _row(f"all {len(ours)}", f"{theirs:.1f}", f"{our_total:.2f}", f"{theirs / our_total:.1f}x", *[""] * 5)
    if {"arci", "retain"} <= set(ours):
        print(f"\nARCI takes {ours['arci'] / peers['retain']:.2f} times as long as PyHealth's RETAIN.")


def _race_metrics():
    truth = build("mimic")[1].truth()[:2000]
    scores = np.random.default_rng(0).random(truth.shape, np.float32)

    def ours():
        return prauc(truth, scores), *(values.mean() for values in overlap(truth, scores > 0.5))

    np.testing.assert_allclose(ours(), per_example_metrics(truth, scores))
    theirs = min(seconds_of(lambda: per_example_metrics(truth, scores)) for _ in range(3))
    our = min(seconds_of(ours) for _ in range(3))
    print(
        f"PRAUC, F1 and Jaccard of {len(truth):,} examples: scikit-learn {theirs:.2f} s, ours {our:.4f} s,"
        f" {theirs / our:.0f}x."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--models", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument(
        "--seconds", type=float, default=4, help="a longer epoch is timed on a sample; inf for none"
    )
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if not PEER_PYTHON.exists():
        sys.exit("PyHealth's environment is missing: run tests/speed/install_peer.sh")

    torch.set_num_threads(1)
    rate = _matmul_rate(options.device)
    print(
        f"Width {WIDTH}, batch {BATCH}, {options.device}, one thread; matmul rate {rate / 1e9:.0f} GFLOP/s."
    )
    print("Pairs of figures are the peer's, then ours. ARCI's peer is the padded version in the tests.")
    _race_metrics()
    for workload in options.workloads:
        _race(workload, options, rate)


if __name__ == "__main__":
    main()
