# Run when the hook's Python could not be started, as after its virtual environment was moved.
# It speaks once in each session.
told="$(dirname "$0")/.told"
session="$(sed -n 's/.*"session_id" *: *"\([^"]*\)".*/\1/p' | head -n 1)"
[ -n "$session" ] && grep -qxF -e "$session" "$told" 2>/dev/null && exit 0
printf '%s\n' "$session" >>"$told"
printf '{"systemMessage": "reflection-guard: your gates are off, since its program has been moved or removed. Run `reflection-guard install %s` again."}' "$1"
