#!/usr/bin/env bash
# Tests and times oculograd on this machine's GPU, within 10 minutes. Needs Python 3.11, but no Rust and no network.
#
#   ./run.sh [FOLDER]              results go to FOLDER, by default ./logs
#   ./run.sh --rehearse [FOLDER]   the same steps on the PTX simulator, cut down to what it can finish
#   ./run.sh --help                the other options
set -eu
bundle=$(cd "$(dirname "$0")" && pwd)
PYTHONPATH="$bundle/compare${PYTHONPATH:+:$PYTHONPATH}" exec python3 -B "$bundle/bundle/main.py" "$@"
