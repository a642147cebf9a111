"""These steps of installing, of asking for consent and of uninstalling are the same for every host."""

import shlex
import shutil
from collections.abc import Callable, Collection
from pathlib import Path

import tomlkit

from reflection_guard import hosts
from reflection_guard.errors import GuardError
from reflection_guard.hosts.host import Host
from reflection_guard.hosts.shims import ID, LINK, link_of
from reflection_guard.llm import consent, providers
from reflection_guard.llm.models import chosen
from reflection_guard.settings import Settings, config_file
from reflection_guard.store import snapshot
from reflection_guard.text.clean import counted
from reflection_guard.text.files import read_text, rewrite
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


def lenders() -> list[Host]:
    return [host for host in installed() if host.lending and host.lending.lends()]


def what_is_sent(settings: Settings, running_judges: Collection[str] = ()) -> str:
    """Say who gets what. The daemon may have been started by a host, with other variables than this process has."""
    judges = chosen(settings)
    agreed = [name for name, yes in consent.answers().items() if yes and name in providers.NAMES]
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
    if "host" in judges and lenders():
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


def lending_question(wanted: list[Host], settings: Settings) -> str:
    """Make one question for all the hosts that can lend a model and have no answer yet, if there are any."""
    terms = [host.lending.terms(settings) for host in wanted if host.lending and host.lending.agreed() is None]
    if not (terms and "host" in chosen(settings)):
        return ""
    return "\n".join([*terms, "Lend it?" if len(terms) == 1 else "Lend them?"])


def settle_lending(host: Host, settings: Settings, lend: bool | None, answered: bool | None) -> list[str]:
    """An earlier answer stands, unless `lend` gives another. `answered` is the answer to `lending_question`."""
    if not host.lending:
        return []
    earlier = host.lending.agreed()
    was_asked = lend is None and earlier is None and answered is not None
    terms = f"{host.title} can lend its model." if was_asked else host.lending.terms(settings)
    lend = next((one for one in (lend, earlier, answered) if one is not None), None)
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


def critic_recipients(settings: Settings) -> str:
    """Name those who would be sent each turn's work, or nobody."""
    judges = chosen(settings)
    names = [providers.named(name).terms(settings).partition(". ")[0] for name in judges if name != "host"]
    titles = " or ".join(host.title for host in lenders()) if "host" in judges else ""
    return ", or else ".join([*names, *[f"the model that {titles} lends for its own turns"] * bool(titles)])


def critic_terms(settings: Settings, recipients: str) -> str:
    longest = max((host.critic_seconds for host in installed()), default=settings.critic_seconds)
    return (
        "When a turn ends, the critic holds its work to your lessons, and sends the assistant back if it broke one. "
        f"Your request and lessons, and the assistant's commands, changed lines and reply go to {recipients}, with "
        "secrets redacted. Each turn then costs about 3,000 tokens and waits for that model's answer, for "
        f"{min(settings.critic_seconds, longest):g} seconds at most."
    )


def how_to_get_a_model() -> str:
    ways = [f"run `reflection-guard install {host.name} --lend`" for host in installed() if host.lending]
    return f"To get one, {' or '.join([*ways[:1], f'set openai_base_url or gemini_api_key in {config_file()}'])}."


def write_setting(name: str, value: str | bool) -> None:
    """Change one line of the owner's settings file. Their comments and their spelling of the key stay."""
    file = config_file()
    document = tomlkit.parse(read_text(file) if file.exists() else "")
    document[next((key for key in document if key.lower() == name), name)] = value
    rewrite(file, tomlkit.dumps(document), 0o600)
