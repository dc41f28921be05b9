#!/usr/bin/env bash
# Usage: with_wheel tests | SCRIPT [ARGUMENT...]
#
# The GPU bundle's Python steps: its tests, or data/SCRIPT.py. They use the unpacked
# wheel in the machine's own Python, and install nothing there.
set -euo pipefail

programs=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
root=$(dirname "$programs")
data=$root/data
python=${SLUICE_PYTHON:-python3}

needs=(jax optax)
if [[ $1 == tests ]]; then needs+=(flax pytest); fi
if ! "$python" -c 'import sys, importlib.metadata as m
print(*(f"{name} {m.version(name)}" for name in sys.argv[1:]), sep=", ")' "${needs[@]}"; then
  echo "needs $python with ${needs[*]}"
  exit 77
fi

scratch=$(mktemp -d -p "${TEST_TMPDIR:-${TMPDIR:-/tmp}}")
trap 'rm -rf "$scratch"' EXIT

export PYTHONPATH=$root/site:$data${PYTHONPATH:+:$PYTHONPATH} PATH=$programs:$PATH
export PYTHONDONTWRITEBYTECODE=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
# JAX's own CUDA backend would take most of the GPU's memory.
export XLA_PYTHON_CLIENT_PREALLOCATE=false
if [[ $1 == tests ]]; then
  "$python" -m pytest -q -ra -c /dev/null --rootdir="$data" -p no:cacheprovider \
    -p shard --basetemp="$scratch/pytest" "$data"/*_test.py
  exit
fi

"$python" "$data/$1.py" "${@:2}" | tee "$scratch/output"
# A comparison whose peer is missing says so, and still exits with 0.
while IFS= read -r line; do
  if [[ $line == *'not measured: '* ]]; then
    echo "not measured: ${line#*not measured: }"
    exit 77
  fi
done <"$scratch/output"
