#!/bin/sh
# Fills numba's cache, by putting the sample through the commands that compile kernels.
set -eu
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
sample=$(python -I -c 'import producers.sample as s; print(s.__path__[0])')/news.tsv
export EXPERT_POOL_STATE="$scratch"

expert-pool demo
expert-pool learn --phrase-words 4 --background "$sample" "$sample"
# Evicting from a stored pool has a kernel of its own, and so has text beyond ASCII.
echo '{"text": "Été à 北京", "labels": ["weather"]}' | expert-pool learn --pool-megabytes 1
expert-pool classify --explain "$sample" >/dev/null
expert-pool rebuild
expert-pool status --json >/dev/null
