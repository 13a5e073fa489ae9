#!/usr/bin/env bash
# Installs logscope into a new environment, from a wheel or from this repository's git URL, and runs
# the main job outside the checkout.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)
uv=$repo/.venv/bin/uv
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

case ${1:-} in
  wheel) "$uv" build --quiet --wheel --out-dir "$work" "$repo" && package=$(echo "$work"/*.whl) ;;
  git) package=git+file://$repo ;;
  *) echo "usage: $0 wheel|git" >&2 && exit 2 ;;
esac
"$uv" venv --quiet --python "$repo/.venv/bin/python" "$work/env"
"$uv" pip install --quiet --python "$work/env/bin/python" "$package"

cd "$work"
unset PYTHONPATH LOGSCOPE_STORE
cp -r "$repo/sample_logs/incident-a" logs
env/bin/logscope ingest ./logs
env/bin/logscope verify capture-preserved
env/bin/logscope demo >/dev/null
