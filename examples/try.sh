#!/usr/bin/env bash
# A rule file, and then a week of conversation, through the real pipeline. The workspaces are thrown away afterwards.
set -euo pipefail
cd "$(dirname "$0")/.."
export REFLECTION_GUARD_WORKSPACE="$(mktemp -d)" REFLECTION_GUARD_BUILDER=compiler
demo="$(mktemp -d)"
trap 'rm -rf "$REFLECTION_GUARD_WORKSPACE" "$demo"' EXIT

show() { printf '\n$ reflection-guard %s\n' "$*"; reflection-guard "$@"; }

# A project with a rule file and two past sessions. It has a workspace of its own.
mkdir "$demo/shop"
cp examples/rules.md "$demo/shop/CLAUDE.md"
sed "s|/home/you/shop|$(cd "$demo/shop" && pwd -P)|" examples/sessions.jsonl >"$demo/sessions.jsonl"
(
  cd "$demo/shop"
  export REFLECTION_GUARD_WORKSPACE="$demo/workspace"
  show adopt CLAUDE.md --history ../sessions.jsonl </dev/null
)

show learn examples/week.jsonl
show reflect
show proposals
show approve "$(reflection-guard proposals | grep -E '^P[0-9]+ .*pnpm' | cut -d' ' -f1)"
for command in "cd web && npm install left-pad" "pnpm add left-pad"; do
  printf '\nThe assistant tries: %s\n' "$command"
  printf '{"tool": "shell", "args": {"command": "%s"}}\n' "$command" | reflection-guard check
done
show reflect
