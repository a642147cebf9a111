"""The daemon's life: one to a workspace, on a private socket, until it is told to stop."""

import asyncio
import gc
import json
import logging
import os
import signal
import stat
import sys
import threading
import time
from contextlib import ExitStack, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from aiohttp import web

import reflection_guard
from reflection_guard.daemon.routes import Routes
from reflection_guard.daemon.service import Service
from reflection_guard.errors import GuardError
from reflection_guard.guarding import client
from reflection_guard.guarding.lenders import one_shot_lenders
from reflection_guard.hosts.shims import renew_shims
from reflection_guard.llm.models import chosen
from reflection_guard.settings import Settings
from reflection_guard.store.store import Store
from reflection_guard.text.clean import printable
from reflection_guard.text.redact import compile_all, redact
from reflection_guard.workspace import Workspace

log = logging.getLogger(__name__)

_LOOK_AROUND = 20  # seconds between checks that the socket and our own code are still in place
_LOOK_NOW = signal.SIGURG  # a process that doesn't expect it ignores it


def serve(workspace: Workspace, settings: Settings, listen: str | None = None, trouble: str = "") -> None:
    """`trouble` is what the owner should be told about their settings."""
    address = _address(listen, settings) if listen else None
    os.umask(0o077)
    workspace.prepare()
    with ExitStack() as held:
        _become_the_daemon(workspace, settings, held)
        _log_to(workspace.log)
        if trouble:
            log.error("%s", trouble)
        upgraded = asyncio.run(_run(workspace, settings, address, trouble))
    if upgraded:
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def _address(listen: str, settings: Settings) -> tuple[str, int]:
    if not (settings.token and settings.token.get_secret_value().strip()):
        raise GuardError("--listen needs a token. Set REFLECTION_GUARD_TOKEN to a long random text.")
    host, _, port = listen.rpartition(":")
    if not (host and port.isdigit() and 0 < int(port) < 65536):
        raise GuardError(f"--listen takes HOST:PORT, such as 127.0.0.1:7878, not {listen!r}.")
    return host.strip("[]"), int(port)


def _become_the_daemon(workspace: Workspace, settings: Settings, held: ExitStack) -> None:
    other = client.running(workspace)
    if other and other["pid"] and other.get("version") != reflection_guard.__version__:
        client.stop(workspace)
    for _ in range(10):  # a `status` holds the lock for an instant
        if held.enter_context(workspace.lock("daemon")):
            with suppress(OSError):  # on a full disk the lock alone still does its job
                identity = {"pid": os.getpid(), "version": reflection_guard.__version__, "judges": chosen(settings)}
                with (workspace.locks / "daemon").open("r+") as file:
                    file.write(json.dumps(identity).ljust(200))
            return
        time.sleep(0.03)
    pid = (client.running(workspace) or {}).get("pid")
    if pid and not workspace.socket.exists():
        with suppress(OSError):
            os.kill(pid, _LOOK_NOW)
    raise GuardError(f"A daemon is already running for {workspace.root}, as process {pid}.")


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(redact(super().format(record)))


def _log_to(file: Path) -> None:
    logging.raiseExceptions = False
    handlers: list[logging.Handler] = [
        logging.StreamHandler(),
        RotatingFileHandler(file, "a", 1_000_000, 1, "utf-8", delay=False),
    ]
    for handler in handlers:
        handler.setFormatter(_Redacting("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=handlers, force=True)
    logging.getLogger("reflection_guard").setLevel(logging.INFO)


async def _bind(runner: web.AppRunner, socket: Path) -> web.UnixSite:
    socket.parent.mkdir(mode=0o700, exist_ok=True)
    folder = socket.parent.lstat()
    if folder.st_uid != os.getuid() or not stat.S_ISDIR(folder.st_mode):
        raise GuardError(f"{socket.parent} is not a folder of yours, so it can't hold the socket. Remove it.")
    socket.parent.chmod(0o700)
    socket.unlink(missing_ok=True)  # we hold the lock, so it is a dead daemon's
    site = web.UnixSite(runner, socket)
    await site.start()
    socket.chmod(0o600)
    return site


def _installed() -> float | None:
    with suppress(OSError):
        return Path(reflection_guard.__file__).stat().st_ctime
    return None


async def _run(workspace: Workspace, settings: Settings, address: tuple[str, int] | None, trouble: str) -> bool:
    """Serve, and return whether it stopped because another release was installed."""
    signals = asyncio.Queue[int]()
    installed = _installed()
    for number in (signal.SIGTERM, signal.SIGINT, _LOOK_NOW):
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
    store = Store(workspace, settings.decay_days)
    store.db.wait_at_most(0.5)
    troubles = (trouble, *renew_shims(workspace, settings))
    service = Service(store, settings, one_shot_lenders(settings), troubles=troubles, with_discord=True)
    store.db.wait_at_most(0.005)  # this thread is the hot path
    routes = Routes(service)
    apps = [routes.application()]
    if address and settings.token:
        apps.append(routes.application(settings.token.get_secret_value().strip()))
    runners = [web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.3) for app in apps]
    # The background thread must hand over the interpreter quickly, and collections must be short.
    sys.setswitchinterval(0.00002)
    gc.freeze()
    gc.set_threshold(700, 10, 1000)  # a full one holds up every session for some 40 ms
    threading.Thread(target=compile_all, daemon=True).start()
    try:
        for runner in runners:
            await runner.setup()
        if address:
            try:
                await web.TCPSite(runners[1], *address).start()
            except OSError as error:
                raise GuardError(f"Can't listen on {address[0]}:{address[1]}: {error.strerror}.") from error
        service.start()
        site = await _bind(runners[0], workspace.socket)
        log.info("Serving %s on %s", workspace.root, workspace.socket)
        while workspace.locks.exists():
            with suppress(TimeoutError):
                if await asyncio.wait_for(signals.get(), _LOOK_AROUND) != _LOOK_NOW:
                    break
            if _installed() not in (installed, None):
                return True
            if not workspace.socket.exists():  # something tidied /tmp
                await site.stop()
                site = await _bind(runners[0], workspace.socket)
        return False
    finally:
        for runner in runners:
            await runner.cleanup()
        await routes.large.close()
        workspace.socket.unlink(missing_ok=True)
        service.close()
