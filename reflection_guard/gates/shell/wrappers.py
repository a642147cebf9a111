"""These tables hold what is known of particular programs: their options, what they launch, and what they touch."""

from typing import NamedTuple


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


class Wrapper(NamedTuple):
    """A wrapper is a program that runs the rest of its line."""

    valued: frozenset[str] = frozenset()  # its options that take a value
    operands: int = 0  # words of its own before the command
    inert: frozenset[str] = frozenset()  # options with which it runs nothing
    script: bool = False  # the rest is joined and read by a shell
    dashes: bool = False  # the command is what follows "--"


_IN_CONTAINER = Wrapper(
    _set(
        "-e -u -w -v -p -l --env --env-file --user --workdir --volume --publish --label --name --index "
        "--entrypoint --detach-keys --pull"
    ),
    operands=1,
)
_COMPOSERS = ("docker compose", "docker-compose", "podman compose", "podman-compose")

WRAPPERS = {
    "sudo": Wrapper(_set("-u -g -h -p -C -D -R -T -U -r -t --user --group --chdir"), inert=_set("-l -v -e")),
    "doas": Wrapper(_set("-u -C")),
    "env": Wrapper(_set("-u -C --unset --chdir")),
    "timeout": Wrapper(_set("-s -k --signal --kill-after"), operands=1),
    "xargs": Wrapper(_set("-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs")),
    "parallel": Wrapper(_set("-j -n -N -I --jobs"), script=True),
    "nice": Wrapper(_set("-n --adjustment")),
    "ionice": Wrapper(_set("-c -n")),
    "stdbuf": Wrapper(_set("-i -o -e")),
    "time": Wrapper(_set("-f -o --format --output")),
    "flock": Wrapper(_set("-w -E --timeout"), operands=1),
    "chroot": Wrapper(operands=1),
    "taskset": Wrapper(operands=1),
    "exec": Wrapper(_set("-a")),
    "command": Wrapper(inert=_set("-v -V")),
    "strace": Wrapper(_set("-e -o -p -s")),
    "watch": Wrapper(_set("-n --interval"), script=True),
    "eval": Wrapper(script=True),
    "ssh": Wrapper(_set("-b -c -D -E -e -F -i -J -L -l -m -O -o -p -R -S -W -w"), operands=1, script=True),
    **dict.fromkeys(_set("builtin nohup setsid caffeinate busybox unbuffer cross-env corepack"), Wrapper()),
    **dict.fromkeys(("npx", "bunx", "pnpx", "npm exec"), Wrapper(_set("-p --package"))),
    **dict.fromkeys(
        ("uv run", "uvx"),
        Wrapper(_set("-p --python --with --from --project --directory --group --extra --env-file --package")),
    ),
    "conda run": Wrapper(_set("-n -p --name --prefix")),
    **dict.fromkeys(("poetry run", "pipenv run", "pipx run", "pdm run", "hatch run"), Wrapper()),
    **dict.fromkeys(("bundle exec", "pnpm exec", "pnpm dlx", "yarn dlx", "yarn exec"), Wrapper()),
    **dict.fromkeys(("asdf exec", "pyenv exec", "rbenv exec", "rye run", "pixi run", "bun x"), Wrapper()),
    **dict.fromkeys(("docker exec", "docker container exec", "podman exec", "nerdctl exec"), _IN_CONTAINER),
    **{f"{composer} {verb}": _IN_CONTAINER for composer in _COMPOSERS for verb in ("exec", "run")},
    **dict.fromkeys(
        ("kubectl exec", "oc exec"), Wrapper(_set("-c -n --container --namespace --context"), operands=1, dashes=True)
    ),
    **dict.fromkeys(("mise exec", "mise x"), Wrapper(_set("-C -j --cd --jobs"), dashes=True)),
    **dict.fromkeys(("op run", "doppler run", "fnm exec"), Wrapper(dashes=True)),
    **dict.fromkeys(("rtk", "rtk proxy", "rtk test", "rtk lint", "rtk err"), Wrapper()),
    "direnv exec": Wrapper(operands=1),
    "dotenv": Wrapper(_set("-e -f -v"), dashes=True),
}
# These can succeed though what they launch fails.
HIDE_STATUS = _set("find watch setsid")
PACKAGE_RUNNERS = _set("npm pnpm yarn bun")
# Their own commands, which a script of the same name doesn't replace.
RUNNERS_OWN = _set(
    "add audit cache ci config create dedupe deploy dlx exec fetch i import info init install link list login ls "
    "outdated pack patch prune publish rebuild remove rm run run-script setup store un uninstall unlink up update "
    "upgrade version view why workspace workspaces x"
)
SHELLS = _set("sh bash zsh dash ksh ash fish su")

# Options whose value is no flag and no subcommand, whatever it looks like.
VALUED = {
    "git": _set("-C -c --git-dir --work-tree --namespace"),
    "git commit": _set("-m -F -C -c -t --message --file --author --date --trailer"),
    "git tag": _set("-m -F -u --message"),
    "git merge": _set("-m -s -X -F --message"),
    "git stash": _set("-m --message"),
    "git push": _set("-o --push-option --repo"),
    "git log": _set("-S -G -n --grep --author"),
    "git grep": _set("-e -f"),
    "git clean": _set("-e --exclude"),
    "git checkout": _set("-b -B"),
    "git restore": _set("-s --source"),
    "gh": _set("-R --repo -b --body -t --title -X --method"),
    **dict.fromkeys(("gog", "gogcli"), _set("-a --account --acct --to --subject --body")),
    "himalaya": _set("-a --account -c --config -o --output --subject --body"),
    "glab": _set("-R --repo -X --method"),
    "kubectl": _set("-n -l -o --namespace --context --kubeconfig --selector"),
    "docker": _set("-H --host --context --config"),
    **dict.fromkeys(_COMPOSERS, _set("-f -p --file --project-name --profile --env-file --project-directory")),
    "systemctl": _set("-H -M -s -t -p --host --machine --signal --type --property"),
    "uv": _set("--directory --project"),
    "yarn": _set("--cwd"),
    "bun": _set("--cwd --filter"),
    "npm": _set("-w --prefix --workspace"),
    "pnpm": _set("-C -F --dir --filter"),
    "make": _set("-C -f"),
    "curl": _set("-d -H -X -o -u -A -F -w -T --data --header --request --output"),
    "wget": _set("-O -o -P --output-document"),
    "grep": _set("-e -f -A -B -C -m --regexp --include --exclude"),
    "rg": _set("-e -f -g -t -A -B -C -m --regexp --glob"),
    **dict.fromkeys(("sed", "gsed"), _set("-e -f --expression --file")),
    "perl": _set("-e -E -M -I"),
    "awk": _set("-F -f -v -i"),
    "cp": _set("-t -S --target-directory"),
    "mv": _set("-t -S --target-directory"),
    "ln": _set("-t -S --target-directory"),
    "install": _set("-t -m -o -g --target-directory"),
    "rsync": _set("-e --exclude --include"),
    "touch": _set("-r -d -t"),
    "truncate": _set("-s -r"),
    "sort": _set("-o -k -t --output"),
    "tar": _set("-C -f --directory --file"),
    "unzip": _set("-d"),
    "patch": _set("-i -p -d"),
    "pytest": _set("-k -m"),
}
# Options whose value, if they have one, is joined to them: "-uno" is "-u no".
JOINED = {
    "git commit": _set("-u -S"),
    "git status": _set("-u"),
    **dict.fromkeys(("git merge", "git rebase", "git cherry-pick", "git revert", "git pull"), _set("-S")),
    **dict.fromkeys(("git diff", "git log", "git show"), _set("-U -M -C -B")),
}
# A program's own spellings of --dry-run.
DRY_RUN = {
    **dict.fromkeys(("gog", "gogcli"), _set("-n --noop --preview")),
    **dict.fromkeys(("rclone", "cargo"), _set("-n")),
    "make": _set("-n --just-print --recon"),
    **dict.fromkeys(("apt", "apt-get"), _set("-s --simulate --just-print --recon --no-act")),
}
# Here "-delete" is one flag, not six.
UNBUNDLED = _set("find go terraform tofu java javac gcc clang ffmpeg openssl xcodebuild")
WRITE_OPERANDS = _set("rm rmdir unlink shred trash tee touch truncate mkdir sponge mv vi vim nano")
WRITE_AFTER_FIRST = _set("chmod chown chgrp")
WRITE_LAST = _set("cp mv ln install rsync scp")
WRITE_OPTION = {
    "curl": ("-o", "--output"),
    "wget": ("-O", "--output-document"),
    "sort": ("-o", "--output"),
    "unzip": ("-d",),
}
READ_OPERANDS = _set("cat bat head tail less more nl tac od xxd strings base64 cut sort uniq diff source . wc")
READ_AFTER_FIRST = _set("grep egrep rg sed awk jq yq")
