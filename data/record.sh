#!/usr/bin/env bash
# Records data/recorded.toml again, which any change to a prompt calls for, with its baseline and picks.
#
#   data/record.sh FOLDER
#
# FOLDER holds HuggingFaceTB/SmolLM2-135M-Instruct (`hf download NAME --local-dir FOLDER`).
# Needs `ollama` and `listen-async` on the PATH. It starts a server of its own.
set -euo pipefail
weights=$(realpath "${1:?Give the folder that holds the model}")
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
export OLLAMA_NO_CLOUD=1 OLLAMA_HOST=127.0.0.1:18435 OLLAMA_MODELS=$scratch/models
export LISTEN_CACHE_DIR=$scratch/cache
ollama serve 2> "$scratch/log" > /dev/null &
trap 'kill $!; rm -r "$scratch"' EXIT
until ollama list &> /dev/null; do kill -0 $!; sleep 0.2; done

echo "FROM $weights" > "$scratch/Modelfile"
ollama create smollm2-135m -f "$scratch/Modelfile"
listen-async bench data/recorded.toml --record data/recorded.jsonl --out runs/recorded
listen-async report runs/recorded --json | python -m json.tool --indent 1 > data/baseline.json
python - runs/recorded/steps > data/recorded-picks.csv <<'PYTHON'
import sys
import pyarrow.parquet as pq

columns = ["algorithm", "replicate", "step", "item"]
print(*columns, sep=",")
for row in sorted(tuple(row.values()) for row in pq.read_table(sys.argv[1], columns=columns).to_pylist()):
    print(*row, sep=",")
PYTHON
