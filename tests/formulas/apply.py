#!/usr/bin/env python3
"""Apply public formulas with Salt and with Brine, in two sandboxes, and compare the files that they leave.

Each formula gets the pillar of its own tests, or else its `pillar.example`, and Debian's real packages. No daemon
is started: `service` only writes down what it is asked, so both programs must also have asked the same.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "harness"))
from sandbox import OVERLAID, ROOTS, Sandbox, minion_config, sandbox

# By the name before "-formula": the SLS files to apply, and the packages that they may install.
FORMULAS = {
    "sudoers": ("sudoers,sudoers.included", "sudo"),
    "openssh": ("openssh,openssh.config,openssh.client,openssh.banner", "openssh-server openssh-client"),
    "hostsfile": ("hostsfile", ""),
    "chrony": ("chrony", "chrony"),
    "postfix": ("postfix,postfix.config", "postfix postfix-pcre"),
    "memcached": ("memcached,memcached.config", "memcached"),
    "haproxy": ("haproxy", "haproxy"),
}

# Logs, caches, fresh keys, and databases that hold a time or a random number.
UNSTABLE = [
    "var/log/*",
    "var/cache/*",
    "var/lib/apt/lists/*",
    "var/lib/dpkg/*-old",
    "*/__pycache__*",
    "etc/ssh/ssh_host_*",
    "etc/ssl/*",
    "etc/*.db",
]

PREPARE = r"""
set -e
rm -rf /etc/apt/sources.list.d/* /var/lib/apt/lists/* /usr/bin/systemctl /usr/sbin/runlevel
echo 'deb [trusted=yes] file:{repository} ./' > /etc/apt/sources.list
printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d
printf '#!/bin/sh\necho N 2\n' > /usr/sbin/runlevel
printf '#!/bin/sh\n' > /usr/local/sbin/insserv
cat > /usr/sbin/service <<'END'
#!/bin/sh
[ "$2" = status ] || echo "$2" >> "/var/lib/asked-of-$1"
[ "$2" != status ] || tail -n 1 "/var/lib/asked-of-$1" | grep -qv stop
END
chmod +x /usr/sbin/policy-rc.d /usr/sbin/runlevel /usr/local/sbin/insserv
mount -t tmpfs run /run
mkdir /run/sshd
"""

# What was written since the sandbox began, with owner, mode, link target and hash.
LIST = r"""
cd layers
find {places} -mindepth 1 -printf '%p\t%y %m %u:%g %l\n'
find {places} -type f -exec sha256sum {{}} + | sed -E 's/^\\?([0-9a-f]+)  (.*)/\2\t\1/'
"""


@dataclass
class Result:
    files: dict[str, str]
    failures: dict[str, str]
    second_changes: set[str]
    second_seconds: float


def make_repository(folder: Path, packages: list[str]) -> None:
    """Download the packages, with the dependencies that this machine lacks, and index them."""
    (folder / "partial").mkdir()
    options = ["-qq", "--download-only", "--reinstall", f"-oDir::Cache::archives={folder}", "-oDebug::NoLocking=1"]
    subprocess.run(["apt-get", "install", *options, *packages], check=True, capture_output=True)
    for deb in folder.glob("*%*.deb"):
        deb.rename(folder / deb.name.replace("%", "_"))
    index = subprocess.run(["dpkg-scanpackages", "."], cwd=folder, check=True, capture_output=True)
    (folder / "Packages").write_bytes(index.stdout)


def apply_once(box: Sandbox, sls: str) -> dict[str, dict[str, object]]:
    _, stdout, stderr = box.run(f"salt-call --out=json state.apply {sls}")
    states = json.loads(stdout)["local"] if stdout else None
    if not isinstance(states, dict):
        sys.exit(f"{sls} did not run:\n{stdout}{stderr}")
    return states


def written_files(box: Sandbox) -> dict[str, str]:
    files: dict[str, str] = {}
    for line in box.run(LIST.format(places=" ".join(place[1:] for place in OVERLAID)))[1].splitlines():
        path, _, facts = line.partition("\t")
        if not any(fnmatch(path, pattern) for pattern in UNSTABLE):
            files[path] = f"{files.get(path, '')} {facts}".strip()
    return files


def apply_twice(bins: Path, checkout: Path, sls: str, repository: Path) -> Result:
    with sandbox(bins) as box:
        box.write("etc/minion", minion_config("web1.example.com", file_client="local", **ROOTS))
        box.write("pillar/top.sls", "base:\n  '*': [example]\n")
        pillar = checkout / "test/salt/pillar/default.sls"
        shutil.copy(pillar if pillar.exists() else checkout / "pillar.example", box.root / "pillar/example.sls")
        shutil.copytree(checkout, box.root / "salt", dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git"))
        status, _, stderr = box.run(PREPARE.format(repository=repository))
        if status:
            sys.exit(f"cannot prepare the sandbox: {stderr}")
        first = apply_once(box, sls)
        started = time.monotonic()
        second = apply_once(box, sls)
        seconds = time.monotonic() - started
        failures = {tag: str(state["comment"]) for tag, state in first.items() if not state["result"]}
        return Result(written_files(box), failures, {tag for tag, state in second.items() if state["changes"]}, seconds)


def differences(salt: Result, brine: Result) -> list[str]:
    paths = sorted(path for path in salt.files | brine.files if salt.files.get(path) != brine.files.get(path))
    return [
        *(f"/{path}: Salt left {salt.files.get(path)}, Brine {brine.files.get(path)}" for path in paths),
        *(f"only Salt failed {tag}: {why}" for tag, why in salt.failures.items() if tag not in brine.failures),
        *(f"only Brine failed {tag}: {why}" for tag, why in brine.failures.items() if tag not in salt.failures),
        *(f"only Brine changed {tag} again" for tag in sorted(brine.second_changes - salt.second_changes)),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--salt", type=Path, required=True, help="the folder of Salt's salt-call")
    parser.add_argument("--brine", type=Path, required=True, help="the folder that `brine links` filled")
    parser.add_argument("folder", type=Path, help="holds a checkout NAME-formula of each formula")
    parser.add_argument("names", nargs="*", default=list(FORMULAS), help=f"some of {', '.join(FORMULAS)}")
    args = parser.parse_args()
    for name in args.names:
        if name not in FORMULAS or not (args.folder / f"{name}-formula").is_dir():
            parser.error(f"{name} is not one of the formulas, or {args.folder} has no {name}-formula")
    failed = 0
    with tempfile.TemporaryDirectory(prefix="packages") as folder:
        repository = Path(folder)
        repository.chmod(0o755)
        make_repository(repository, [package for name in args.names for package in FORMULAS[name][1].split()])
        for name in args.names:
            checkout, sls = args.folder / f"{name}-formula", FORMULAS[name][0]
            salt, brine = (apply_twice(bins, checkout, sls, repository) for bins in (args.salt, args.brine))
            problems = differences(salt, brine)
            failed += bool(problems)
            print(
                f"{'FAIL' if problems else 'same'} {name}: {len(salt.files)} files;"
                f" a second run took Salt {salt.second_seconds:.2f} s and Brine {brine.second_seconds:.2f} s",
                *problems,
                *(f"both failed {tag}: {why}" for tag, why in salt.failures.items() if tag in brine.failures),
                sep="\n  ",
                flush=True,
            )
    print(f"{len(args.names) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
