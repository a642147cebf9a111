"""These forms put Gemini CLI's tools under our common names."""

from reflection_guard.hosts import tools

SHELL = "run_shell_command"


def _shell(args: tools.Args) -> tools.Common:
    return tools.shell({"command": args.get("command"), "cwd": args.get("dir_path") or args.get("directory")})


def _read_many(args: tools.Args) -> tools.Common:
    paths = args.get("include") or args.get("paths")
    return ("read", {"paths": paths}) if isinstance(paths, list) else None


def mcp_name(server: str, tool: str) -> str:
    """Spell it as other hosts do. In Gemini CLI's own spelling, nothing shows where the server's name ends."""
    return f"mcp__{server}__{tool}"


FORMS: dict[str, tools.ToolForm] = {
    SHELL: _shell,
    **dict.fromkeys(("write_file", "replace"), tools.write),
    "read_file": tools.read,
    "read_many_files": _read_many,
    "grep_search": tools.search("dir_path", "include_pattern"),
    "invoke_agent": tools.spawn("prompt"),
}
