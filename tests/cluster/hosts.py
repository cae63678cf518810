"""Hosts for `ray up`: each has its own network, processes, /tmp and home, and runs sshd."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import psutil

from tests.studies import wait_for

NETWORK = "192.0.2"
LAPTOP = f"{NETWORK}.1"
HOME = "/mnt/home"  # the same path on every host, as for a real account
BOOT = f"""
cd "$1"; hostname "$2"
mount -t tmpfs tmpfs /mnt; mkdir {HOME}; mount --bind home {HOME}
for file in hosts passwd; do mount --bind $file /etc/$file; done
cp key sshd_config /mnt; mount -t tmpfs tmpfs /run; mkdir /run/sshd
cd /; mount -t tmpfs tmpfs /dev/shm
for folder in $3; do mkdir -p /mnt/kept$folder; mount --bind $folder /mnt/kept$folder; done
mount -t tmpfs tmpfs /tmp
for folder in $3; do mkdir -p $folder; mount --bind /mnt/kept$folder $folder; done
ip link set lo up
/usr/sbin/sshd -D -f /mnt/sshd_config; exit $?
"""
SSHD_CONFIG = """
HostKey /mnt/key
PermitRootLogin prohibit-password
PasswordAuthentication no
StrictModes no
UsePAM no
"""


def shell(script):
    subprocess.run(["bash", "-ec", script], check=True)


class Hosts:
    """The calling process is the laptop. It must have a network namespace of its own."""

    def __init__(self, folder, count):
        self.folder, self.key = folder, folder / "key"
        self.addresses = [f"{NETWORK}.{10 + number}" for number in range(count)]
        shell(f"""
            ssh-keygen -q -t ed25519 -N '' -f {self.key}
            ip link add lab type bridge; ip address add {LAPTOP}/24 dev lab; ip link set lab up
        """)
        self._processes = [self._boot(number) for number in range(count)]

    def home(self, number):
        return self.folder / f"host{number}" / "home"

    def commands(self, number):
        """The command lines of the host's processes."""
        processes = self._processes[number].children(recursive=True)
        return [" ".join(process.as_dict(["cmdline"])["cmdline"] or []) for process in processes]

    def close(self):
        for process in self._processes:
            process.kill()
        shell("ip link delete lab")

    def _boot(self, number):
        home, name = self.home(number), f"host{number}"
        self._furnish(home)
        names = "".join(f"{address} host{index}\n" for index, address in enumerate(self.addresses))
        (home.parent / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
        accounts = f"root:*:0:0::{HOME}:/bin/bash\nsshd:*:99:99::/run/sshd:/bin/false\n"
        (home.parent / "passwd").write_text(accounts)
        (home.parent / "sshd_config").write_text(SSHD_CONFIG)
        shell(f"cp -p {self.key} {home.parent}")
        # Python and its libraries stay visible even if they lie under /tmp.
        kept = " ".join({sys.prefix, sys.base_prefix} - {"/usr"})
        unshare = ["unshare", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        process = psutil.Popen([*unshare, "bash", "-ec", BOOT, "boot", home.parent, name, kept])
        wait_for(lambda: any(child.name() == "sshd" for child in process.children(recursive=True)))
        shell(f"""
            ip link add {name} type veth peer name eth0 netns {process.pid}
            ip link set {name} master lab up
            nsenter --target {process.pid} --net bash -ec '
                ip address add {self.addresses[number]}/24 dev eth0; ip link set eth0 up
                ip route add default via {LAPTOP}'
        """)
        return process

    def _furnish(self, home):
        (home / ".ssh").mkdir(parents=True)
        allowed = f'from="{LAPTOP},{self.addresses[0]}" {Path(f"{self.key}.pub").read_text()}'
        (home / ".ssh" / "authorized_keys").write_text(allowed)
        # With no package index, the dependencies come from this environment; install.sh still
        # builds and installs raytraits itself from the files that `ray up` sends.
        venv, python = home / "raytraits" / "venv", f"{HOME}/raytraits/venv/bin/python"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
        (site,) = venv.glob("lib/*/site-packages")
        (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
        for name, module in (("pip", "pip._internal.cli.main"), ("ray", "ray.scripts.scripts")):
            (venv / "bin" / name).write_text(
                f"#!{python}\nfrom {module} import main\nexit(main())\n"
            )
            (venv / "bin" / name).chmod(0o755)
        variables = f"PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0 RAYTRAITS_PYTHON={python}"
        # One core each, so that a group of two spans hosts; workers leave soon after `ray down`.
        variables += (
            """ RAY_OVERRIDE_RESOURCES='{"CPU": 1}' RAY_gcs_rpc_server_reconnect_timeout_s=15"""
        )
        variables += f" RAYTRAITS_LANDMARKS={os.environ.get('RAYTRAITS_LANDMARKS', '')}"
        (home / ".bashrc").write_text(f"export {variables}\n")
        (home / ".profile").write_text("")
