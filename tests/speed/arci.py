"""An ARCI epoch at the paper's MIMIC-III size, beside the padded version in the tests.

Usage: python -m tests.speed.arci [--scale 10] [--device cuda]
"""

import argparse
import math

from tests.speed.our_side import PADDED_ARCI, measure


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=int, default=1, help="multiply the patients by this")
    parser.add_argument("--seconds", type=float, default=10, help="how long to time the padded version for")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    ours = measure("arci", "mimic", math.inf, options.device, options.scale)
    padded = measure(PADDED_ARCI, "mimic", options.seconds, options.device, options.scale)
    for name, timing in (("ARCI", ours), ("Padded", padded)):
        print(
            f"{name:7}{timing.epoch:7.2f} s an epoch"
            f" ({timing.timed_batches} of {timing.batches} batches timed),"
            f" peak memory {timing.peak_bytes / 1e9:.2f} GB"
        )
    print(f"{padded.epoch / ours.epoch:.1f} times as fast")


if __name__ == "__main__":
    main()
