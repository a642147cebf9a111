#!/usr/bin/env bash
# Installs the real programs that the tests drive into the folder $1: Node, OpenClaw, Claude Code
# with its ACP adapter, Codex, Gemini CLI, Hermes, and Chromium.
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)"
mkdir -p "$1" && tools="$(cd "$1" && pwd)"
uv="$here/../../.venv/bin/uv"

new_enough='const [a, b] = process.versions.node.split(".").map(Number); process.exit(+!((a == 24 && b >= 16) || a > 26 || (a == 26 && b >= 1)))'
if [ ! -x "$tools/node/bin/node" ]; then
  if node -e "$new_enough" 2>/dev/null; then
    mkdir -p "$tools/node/bin" && ln -sf "$(command -v node)" "$tools/node/bin/node"
  elif command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$tools/node" --channel conda-forge 'nodejs>=24.16,<25'
  else
    npm install --no-audit --no-fund --prefix "$tools/node" node@24
    ln -sfn node_modules/node/bin "$tools/node/bin"
  fi
fi

mkdir -p "$tools/js" && cp "$here/package.json" "$tools/js/"
(cd "$tools/js" && PATH="$tools/node/bin:$PATH" npm install --ignore-scripts --no-audit --no-fund --loglevel=error)

# Hermes pins its own versions of libraries that we use too.
[ -d "$tools/hermes" ] || "$uv" venv --quiet --python "$here/../../.venv/bin/python" "$tools/hermes"
"$uv" pip install --quiet --python "$tools/hermes" hermes-agent==0.19.0

if ! command -v chromium chromium-browser google-chrome >/dev/null; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update -qq
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null
fi
