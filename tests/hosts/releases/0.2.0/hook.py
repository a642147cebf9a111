# Runs for every hook, so it imports only what is built in and passes bytes along.
import _socket
import posix
import sys
import time

_MARK = b"\nexport REFLECTION_GUARD_NESTED=1\n"
_SET_FOR_COMMANDS = (b"REFLECTION_GUARD_NESTED", b"CODEX_TOOL_CALL_ID")
path, host, body = sys.argv[1], sys.argv[2], sys.stdin.buffer.read()
if b"REFLECTION_GUARD_BUILDING" not in posix.environ:
    turn = posix.urandom(12).hex()
    project = posix.environ.get(b"CLAUDE_PROJECT_DIR", b"").hex()
    # Claude Code runs this file before each of the assistant's commands, so a session that one starts is known.
    if marks := posix.environ.get(b"CLAUDE_ENV_FILE"):
        try:  # noqa: SIM105
            posix.write(posix.open(marks, posix.O_WRONLY | posix.O_APPEND | posix.O_CREAT, 0o600), _MARK)
        except OSError:
            pass
    # The other hosts set a variable of their own for the assistant's commands, and not for hooks.
    nested = "1" * (any(map(posix.environ.get, _SET_FOR_COMMANDS)) or posix.environ.get(b"GEMINI_CLI") == b"1")
    nested = "gateway" if posix.environ.get(b"OPENCLAW_SHELL") == b"exec" else nested
    query = f"id={turn}&project={project}&pid={posix.getppid()}&nested={nested}"
    patience = 0.2 + len(body) / 1e7
    head = (
        f"POST /v1/{host}?{query}&until={time.time() + patience * 0.8} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    answer = b""
    try:
        if posix.stat(path.rpartition("/")[0]).st_uid == posix.getuid():
            channel = _socket.socket(_socket.AF_UNIX)
            channel.settimeout(patience)
            channel.connect(path)
            channel.sendall(head.encode() + body)
            while part := channel.recv(65536):
                answer += part
                if wait := answer.partition(b"X-Wait-Ms: ")[2].partition(b"\r")[0]:
                    channel.settimeout(0.2 + int(wait) / 1000)
    except (OSError, ValueError):
        answer = b""
    heading, _, output = answer.partition(b"\r\n\r\n")
    # A late body ends with a line break, so a daemon that died after sending the headers is noticed.
    if answer[9:12] == b"200" and (output or b"X-Wait-Ms" not in heading):
        sys.stdout.buffer.write(output.strip())
        sys.stdout.buffer.flush()
    else:
        try:
            sys.path.insert(0, __file__.rpartition("/")[0])
            __import__("fallback").without_the_daemon(host, query, body, turn, answer)
        except Exception:  # never break the assistant
            pass
posix._exit(0)
