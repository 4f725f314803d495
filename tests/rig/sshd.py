"""A real sshd on loopback, with its own keys, port and settings.

As root it serves another Unix user, who exists only inside the server's private mount namespace.
"""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from .tmux import end_processes, wait_for
from .tools import INSTALL_ENV, install, installing, system_program

AS_ROOT = os.geteuid() == 0
USER, UID = ("oncall", 61234) if AS_ROOT else (getpass.getuser(), os.getuid())
PACKAGES = ["openssh-server", "libwrap0"]


def _program():
    """The server and its environment. Unpacked, not installed: the package would start a service."""
    if found := shutil.which("sshd", path=f"{INSTALL_ENV['PATH']}:/usr/sbin"):
        return found, {}
    with installing("sshd", PACKAGES) as (folder, missing):
        if missing:
            install("apt-get", "update")
            install("apt-get", "download", *PACKAGES, cwd=folder)
            for package in folder.glob("*.deb"):
                install("dpkg", "-x", package, folder)
                package.unlink()
    return folder / "usr/sbin/sshd", {"LD_LIBRARY_PATH": str(next(folder.rglob("libwrap.so.0")).parent)}


def _namespace_script(folder, group_id, needed):
    """Adds the user. Where a private home holds a needed folder, the user sees that and nothing else."""
    (folder / "passwd").write_text(
        "root:*:0:0::/:/bin/sh\nsshd:*:61235:65534::/run/sshd:/bin/false\n"
        f"{USER}:*:{UID}:{group_id}::{folder / 'home'}:/bin/sh\n"
    )
    (folder / "passwd").chmod(0o644)
    os.chown(folder / "home", UID, group_id)
    steps = [["mount", "--bind", folder / "passwd", "/etc/passwd"], ["mount", "-t", "tmpfs", "none", "/run"]]
    steps += [["mkdir", "-m", "755", "/run/sshd"]]
    hidden = {
        path: closed
        for path in needed
        if (closed := next((p for p in reversed(path.parents) if not p.stat().st_mode & 0o001), None))
    }
    for number, path in enumerate(hidden):
        steps += [["mkdir", f"/run/{number}"], ["mount", "--bind", path, f"/run/{number}"]]
    steps += [["mount", "-t", "tmpfs", "-o", "mode=755", "none", closed] for closed in set(hidden.values())]
    for number, path in enumerate(hidden):
        steps += [["mkdir", "-p", path], ["mount", "--bind", f"/run/{number}", path]]
    return " && ".join(["umask 022", *(shlex.join(map(str, step)) for step in steps), 'exec "$@"'])


@contextmanager
def sshd(folder, group_id):
    """Yields the ssh command that logs in. Anyone must be able to enter `folder`."""
    (folder / "home").mkdir()
    for key in "host", "client":
        keygen = system_program("ssh-keygen", "openssh-client")
        subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/client.pub\n"
        f"AllowUsers {USER}\nPidFile none\nUsePAM no\nStrictModes no\nPasswordAuthentication no\n"
        f"PermitUserRC no\nDisableForwarding yes\n"
        f"SetEnv HOME={folder}/home TMPDIR={folder}/home LANG=C.UTF-8\n"
    )
    program, env = _program()
    command = [program, "-D", "-e", "-f", folder / "sshd_config"]
    if AS_ROOT:
        needed = [
            Path(sys.base_prefix),
            Path(__file__).parents[2],
            Path(sys.prefix),
            Path(program).parents[2],
        ]
        command = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            _namespace_script(folder, group_id, needed),
            "sh",
            *command,
        ]
    log = folder / "sshd.log"
    with log.open("w") as file:
        server = subprocess.Popen(command, env=env | {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}, stderr=file)
    try:
        wait_for(lambda: "listening" in log.read_text() or server.poll() is not None, "sshd")
        assert server.poll() is None, log.read_text()
        options = (
            f"UserKnownHostsFile={folder}/known",
            "BatchMode=yes",
            "IdentitiesOnly=yes",
            "IdentityAgent=none",
        )
        ssh = [system_program("ssh", "openssh-client"), "-F", "/dev/null", "-i", str(folder / "client")]
        yield [*ssh, *(f"-o{option}" for option in options), "-p", str(port), f"{USER}@127.0.0.1"]
    finally:
        end_processes([server.pid])
        server.wait()
