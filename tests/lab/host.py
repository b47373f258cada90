"""A host: a network namespace that sees its lab's file system."""

import contextlib
import os
import socket
import subprocess
import sys
from ipaddress import ip_address

from tests.lab import kernel
from tests.lab.waiting import wait_until

SEARCH_PATH = f"{os.path.dirname(sys.executable)}:/usr/sbin:/usr/bin:/sbin:/bin"


class Process(subprocess.Popen):
    """Its pid is the command's own, so signals reach it."""

    def __init__(self, command, log, **options):
        self.log = log
        with log.open("ab") as output:
            defaults = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            super().__init__(command, start_new_session=True, **defaults | options)

    def output(self):
        """Its stdout and stderr so far, unless they were sent elsewhere."""
        return self.log.read_text(errors="replace")

    def wait_until(self, condition, what="its start", seconds=30):
        """Gives up as soon as the process ends, and shows its output."""

        def holds():
            ended = self.poll() is not None
            value = condition()
            if ended and not value:
                raise RuntimeError(f"{self.args} ended with {self.returncode}:\n{self.output()}")
            return value

        return wait_until(holds, lambda: f"{what}: {self.args}\n{self.output()}", seconds)

    def stop(self):
        self.terminate()
        return self.wait(30)


class Host:
    def __init__(self, lab, name, network_namespace):
        self.lab = lab
        self.name = name
        self.interfaces = []  # eth0, eth1, ...
        self.ipv4 = self.ipv6 = None  # of eth0, as text
        self._namespaces = {"mount": lab.mount_namespace, "net": network_namespace}

    def command(self, *words, user=None):
        """A command line that runs `words` on this host."""
        enter = [f"--{kind}={path}" for kind, path in self._namespaces.items()]
        become = ["setpriv", f"--reuid={user}", f"--regid={self.lab.gid(user)}"] if user else []
        groups = ["--init-groups"] if user else []
        return ["nsenter", *enter, *become, *groups, *map(str, words)]

    def run(self, *words, user=None, env=None, check=True, **options):
        """As `subprocess.run`, with text captured. It starts in `/`; `env` adds variables."""
        defaults = {"text": True, "timeout": 60}
        defaults |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        command = self.command(*words, user=user)
        result = subprocess.run(command, env=_environment(env), **defaults | options)
        if check and result.returncode != 0:
            raise RuntimeError(
                f"{self.name}: {words} ended with {result.returncode}:\n"
                f"{result.stdout}{result.stderr}"
            )
        return result

    def spawn(self, *words, user=None, env=None, **options):
        """Starts a command that ends with the lab at the latest."""
        log = self.lab.path(f"/run/lab/output-{len(self.lab.processes)}")
        process = Process(self.command(*words, user=user), log, env=_environment(env), **options)
        self.lab.processes.append(process)
        return process

    def ip(self, *commands):
        """Runs `ip` commands, such as "link set eth0 mtu 9000"."""
        return self.run("ip", "-batch", "-", input="\n".join(commands) + "\n").stdout

    def add_address(self, address, interface="eth0"):
        """Any address will do: hosts take every destination to be on their first link."""
        flags = "nodad preferred_lft 0" if ip_address(address).version == 6 else ""
        self.ip(f"address add {address} dev {interface} {flags}")
        return str(address)

    @contextlib.contextmanager
    def entered(self):
        """Moves the calling thread to this host. Threads and sockets made meanwhile stay here."""
        folder = os.getcwd()
        with contextlib.ExitStack() as stack:
            home, away = (
                [stack.enter_context(open(path, "rb")) for path in paths]
                for paths in (
                    ("/proc/thread-self/ns/mnt", "/proc/thread-self/ns/net"),
                    self._namespaces.values(),
                )
            )
            stack.callback(_move_thread, home, folder)
            _move_thread(away, folder)
            yield self

    def call(self, function, *arguments, **keywords):
        with self.entered():
            return function(*arguments, **keywords)

    def socket(self, family=socket.AF_INET, kind=socket.SOCK_STREAM, protocol=0):
        """A socket of this host, closed with the lab."""
        return self.lab.cleanup.enter_context(self.call(socket.socket, family, kind, protocol))

    def listens(self, port, protocol="tcp"):
        """Without connecting, which a service would log."""
        listening = {"tcp": "0A", "udp": "07"}[protocol]
        with self.entered():
            for table in (protocol, protocol + "6"):
                with open(f"/proc/thread-self/net/{table}") as rows:
                    for _, local, _, state, *_ in map(str.split, rows):
                        if local.endswith(f":{port:04X}") and state == listening:
                            return True
        return False

    def reaches(self, address, source=None, seconds=1):
        """Whether a ping is answered in time."""
        origin = ["-I", source] if source else []
        ping = ["ping", "-n", "-c1", "-i0.2", f"-w{seconds}", *origin, address]
        return self.run(*ping, check=False).returncode == 0


def _environment(added):
    return os.environ | {"PATH": SEARCH_PATH} | {k: str(v) for k, v in (added or {}).items()}


def _move_thread(namespaces, folder):
    # A thread that shares its root and working folder with others may not change its mounts.
    kernel.unshare(kernel.CLONE_FS)
    for namespace in namespaces:
        kernel.setns(namespace.fileno())
    with contextlib.suppress(FileNotFoundError):
        os.chdir(folder)
