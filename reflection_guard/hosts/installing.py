"""These steps of installing and uninstalling are the same for every host."""

import shlex
import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from reflection_guard import hosts
from reflection_guard.errors import GuardError
from reflection_guard.hosts.host import Host
from reflection_guard.hosts.shims import ID, LINK, link_of
from reflection_guard.llm import consent, providers
from reflection_guard.llm.models import chosen
from reflection_guard.settings import Settings
from reflection_guard.store import snapshot
from reflection_guard.text.clean import counted
from reflection_guard.text.files import read_text
from reflection_guard.text.redact import SECRETS
from reflection_guard.workspace import Workspace, installed_workspace


def installed() -> list[Host]:
    return [host for host in hosts.every() if host.installer and (host.installer.folder() / LINK).exists()]


def present() -> list[Host]:
    """List the hosts on this machine: their program is on the PATH, or they have saved settings or history."""
    return [
        host
        for host in hosts.every()
        if host.installer
        and (shutil.which(host.program) or any(map(Path.exists, [host.installer.registration(), *host.history()])))
    ]


def with_our_traces() -> list[Host]:
    """List the hosts that have our shim, or whose settings still name it."""
    found = installed()
    for host in hosts.every():
        registration = host.installer.registration() if host.installer else None
        if host not in found and registration and registration.is_file() and ID in read_text(registration):
            found.append(host)
    return found


def workspaces_of(wanted: list[Host]) -> list[Workspace]:
    links = (link_of(host.installer.folder()) for host in wanted if host.installer)
    return [Workspace(root) for root in dict.fromkeys(link["workspace"] for link in links if "workspace" in link)]


def require_own_folder(host: Host) -> None:
    """Refuse to write over the owner's files. A folder of ours has one of two files, even if it is damaged."""
    folder = hosts.to_install(host.name)[1].folder()
    has_a_program = any(file.suffix in (".py", ".js", ".sh", ".json", ".yaml") for file in folder.glob("*"))
    if has_a_program and not any((folder / name).exists() for name in (LINK, SECRETS.name)):
        raise GuardError(f"{folder} holds files that we did not write, so it was left alone. Move it away.")


def uninstall(host: Host) -> list[str]:
    changes = hosts.to_install(host.name)[1].uninstall()
    if host.lending:
        host.lending.forget_the_answer()
    return changes


def first_workspace(host: Host) -> Workspace | None:
    """Give a host's own workspace, if there is no data anywhere yet."""
    if installed_workspace() or hosts.find_workspace().database.exists():
        return None
    offers = (other.workspace(other is host) for other in hosts.every() if other.workspace)
    return next(filter(None, offers), None)


def is_in_use(workspace: Workspace) -> bool:
    return any(link_of(one.folder()).get("workspace") == str(workspace.root) for one in hosts.installers().values())


def left_behind(host: Host, workspace: Workspace) -> list[str]:
    """Warn if the host has used another workspace that has gates."""
    link = link_of(host.installer.folder()) if host.installer else {}
    earlier = Workspace(link["workspace"]) if "workspace" in link else installed_workspace()
    gates = [gate for gate in snapshot.last(earlier).gates if gate.mode != "off"] if earlier else []
    if not (earlier and gates) or earlier.root == workspace.root:
        return []
    back = shlex.join(["reflection-guard", "--workspace", str(earlier.root), "install", host.name])
    return [
        f"WARNING: the workspace {earlier.root} has {counted(len(gates), 'gate')}, which will not hold in "
        f"{host.title} with this other workspace. To use that one, run `{back}`."
    ]


def what_is_sent(settings: Settings, running_judges: Collection[str] = ()) -> str:
    """Say who gets what. The daemon may have been started by a host, with other variables than this process has."""
    judges = chosen(settings)
    agreed = [name for name, yes in consent.answers().items() if yes and name in providers.NAMES]
    lent = any(host.lending and host.lending.lends() for host in installed())
    lines = []
    for name in providers.NAMES:
        if name in judges:
            lines.append(providers.named(name).terms(settings))
        elif name in running_judges:
            lines.append(
                f"the running daemon sends your turns to {name}. It was started with other settings, or with a key "
                'from its host. To send nothing, set judge = "local" and run `reflection-guard stop`.'
            )
        elif name in agreed and settings.judge == "auto":
            lines.append(f"wherever a host has its key set, {providers.named(name).terms(settings)}")
    if "host" in judges and lent:
        lines.append(
            "each host's own model, where it lends one. Your turns go to it in batches, with secrets redacted, and "
            f"spend the tokens of the host's account, in at most {settings.host_calls_per_day} calls a day. "
            'Set judge = "local" to spend none.'
        )
    others = []
    if consent.may_use_agent(settings):
        others.append(consent.AGENT_TERMS)
    if settings.discord_token:
        others.append("Proposals are posted to Discord, with your words that led to them.")
    if not (lines or others):
        return "Judge: local. Nothing leaves this machine, and no tokens are spent."
    return " ".join(["Judge:", " After that: ".join(lines) or "local.", *others])


def settle_lending(host: Host, settings: Settings, lend: bool | None, ask: Callable[[str], bool | None]) -> list[str]:
    """An earlier answer stands, unless `lend` gives another. `ask` returns None if nobody is there to answer."""
    if not host.lending:
        return []
    terms = host.lending.terms(settings)
    lend = host.lending.agreed() if lend is None else lend
    if lend is None and "host" in chosen(settings):
        lend = ask(f"{terms}\nLend it?")
    try:
        if lend is not None:
            host.lending.answer(lends=lend)
    except GuardError as error:
        return [f"THE MODEL IS NOT LENT: {error}"]
    if host.lending.lends():
        return [f"{terms} It lends its model now; `install {host.name} --no-lend` ends that."]
    return [f"{terms} It is not lent: `install {host.name} --lend` agrees to that."]


def settle_consent(settings: Settings, use: bool | None, ask: Callable[[str], bool | None]) -> list[str]:
    """Get an answer for each key or agent that was found. An earlier one stands, unless `use` gives another."""
    if use is False:
        for name in consent.answers():  # also for a key that only a host's environment has
            consent.record(name, agreed=False)
    lines = []
    for recipient in consent.recipients(settings):
        agreed = consent.answers().get(recipient.name) if use is None else use
        if agreed is None:
            agreed = ask(recipient.question)
        if agreed is not None:
            consent.record(recipient.name, agreed=agreed)
        if not agreed:
            lines.append(recipient.how_to_agree)
    return lines
