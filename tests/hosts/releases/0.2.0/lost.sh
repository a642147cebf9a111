# Run when the hook's Python could not be started, as after its virtual environment was moved. It speaks once a day.
told="$(dirname "$0")/.told"
[ -n "$(find "$told" -mtime -1 2>/dev/null)" ] && exit 0
touch "$told" || exit 0
printf '{"systemMessage": "reflection-guard: your gates are off, since its program has been moved or removed. Run `reflection-guard install %s` again."}' "$1"
