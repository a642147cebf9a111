#!/usr/bin/env bash
# A week of conversation through the real pipeline, in a workspace that is thrown away afterwards.
set -euo pipefail
cd "$(dirname "$0")/.."
export REFLECTION_GUARD_WORKSPACE="$(mktemp -d)" REFLECTION_GUARD_BUILDER=compiler
trap 'rm -rf "$REFLECTION_GUARD_WORKSPACE"' EXIT

show() { printf '\n$ reflection-guard %s\n' "$*"; reflection-guard "$@"; }

show learn examples/week.jsonl
show reflect
show proposals
show approve "$(reflection-guard proposals | grep -E '^P[0-9]+ .*pnpm' | cut -d' ' -f1)"
for command in "cd web && npm install left-pad" "pnpm add left-pad"; do
  printf '\nThe assistant tries: %s\n' "$command"
  printf '{"tool": "shell", "args": {"command": "%s"}}\n' "$command" | reflection-guard check
done
show reflect
