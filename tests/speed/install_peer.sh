#!/bin/sh
# Builds .venv-peer, the environment in which `python -m tests.speed.peers` times PyHealth 1.1.6.
# PyHealth needs old pandas and NumPy, so it cannot share ours. It gets the same torch, for a fair race.
set -eu
cd "$(dirname "$0")/../.."
[ -f .venv-peer/ready ] && exit 0

"${PYTHON:-python3.11}" -m venv .venv-peer
install() { .venv-peer/bin/python -m pip install --quiet --disable-pip-version-check "$@"; }
install torch==2.13.0
install pandas==1.5.3 'numpy==1.26.*' 'pyarrow==17.*' 'setuptools==80.9.*' \
    scikit-learn rdkit mne pandarallel networkx tqdm six urllib3
# With its dependencies, ogb brings `outdated`, which goes online when imported.
install --no-deps pyhealth==1.1.6 ogb==1.3.6

# PyHealth imports torchvision for image models, which are not timed.
packages=$(.venv-peer/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
mkdir -p "$packages/torchvision"
touch "$packages/torchvision/__init__.py" "$packages/torchvision/transforms.py"
# PyHealth's MoleRec refuses an ogb whose declared dependencies are not all there.
sed -i.original '/^Requires-Dist: outdated/d' "$packages"/ogb-*.dist-info/METADATA
touch .venv-peer/ready
