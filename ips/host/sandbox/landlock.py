"""Which paths a confined process may open, and which TCP ports it may connect to."""

import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

import py_landlock
from py_landlock import AccessFs, AccessNet, abi

from ips.host.sandbox.reach import Reach

_PORTS_ABI = 4
_DNS_PORT = 53

_READ = AccessFs.READ_FILE | AccessFs.READ_DIR
# No links, sockets or devices: root works in these folders too, and could be led astray.
_WRITE = (
    _READ
    | AccessFs.WRITE_FILE
    | AccessFs.TRUNCATE
    | AccessFs.MAKE_REG
    | AccessFs.MAKE_DIR
    | AccessFs.REMOVE_FILE
    | AccessFs.REMOVE_DIR
    | AccessFs.REFER
)
_OF_FILES = AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.IOCTL_DEV

# Libraries, time zones, certificates, the resolver's settings. File modes guard the secrets there.
_SYSTEM_PATHS = (
    "/usr",
    "/lib",
    "/lib64",
    f"{sys.base_prefix}/lib",
    "/etc",
    "/dev/null",
    "/dev/urandom",
    "/proc/self",
    "/proc/sys/kernel/random/boot_id",
    "/sys/devices/system/cpu",
)
# /etc/resolv.conf is often a link into one of these, and some systems keep certificates apart.
_NETWORK_PATHS = (
    "/run/systemd/resolve",
    "/run/NetworkManager",
    "/run/resolvconf",
    "/var/lib/ca-certificates",
)
# Drivers run their compilers and linkers from these, and read about the hardware in the others.
_DRIVER_PROGRAMS = ("/usr", "/lib", "/lib64", "/opt")
_DRIVER_FACTS = ("/sys", "/proc")


class Rules:
    """Made while the process can still see every path, and applied once it is its new user."""

    def __init__(self, reach: Reach, code_folders: Iterable[str]) -> None:
        self.abi = 0
        self.gaps: list[str] = []
        try:
            self.abi = version = py_landlock.get_abi_version()
        except py_landlock.LandlockError:
            self.gaps.append(
                "Landlock is not available (it takes Linux 5.13, with landlock in lsm=), "
                "so files that every user may read or write are not shut off"
            )
            return
        self._handled = abi.get_supported_fs(version)
        self._fd = py_landlock.create_ruleset(
            py_landlock.RulesetAttr(
                self._handled, abi.get_supported_net(version), abi.get_supported_scope(version)
            )
        )
        for path in (*_SYSTEM_PATHS, *code_folders, *map(str, reach.read)):
            self._allow(path, _READ)
        for path in ("/dev/null", *map(str, reach.write)):
            self._allow(path, _WRITE)
        if reach.tcp_ports:
            self._allow_network(reach.tcp_ports)
        if reach.driver_devices is not None:
            self._allow_driver(reach.driver_devices)

    def apply(self) -> None:
        if self.abi:
            py_landlock.restrict_self(self._fd, None)
            os.close(self._fd)

    def _allow_network(self, ports: frozenset[int]) -> None:
        resolver = os.path.dirname(os.path.realpath("/etc/resolv.conf"))
        certificates = (os.environ.get(name, "") for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
        for path in (*_NETWORK_PATHS, resolver, *":".join(certificates).split(":")):
            self._allow(path, _READ)
        if self.abi < _PORTS_ABI:
            self.gaps.append("connections are not limited to the config's ports before Linux 6.7")
            return
        for port in ports | {_DNS_PORT}:
            py_landlock.add_rule(self._fd, py_landlock.NetPortAttr(AccessNet.CONNECT_TCP, port))

    def _allow_driver(self, devices: Iterable[Path]) -> None:
        for path in _DRIVER_PROGRAMS:
            self._allow(path, _READ | AccessFs.EXECUTE)
        for path in _DRIVER_FACTS:
            self._allow(path, _READ)
        self._allow("/proc/self", AccessFs.WRITE_FILE | AccessFs.TRUNCATE)  # NVIDIA's names threads
        self._allow("/dev", AccessFs.READ_DIR)
        for device in devices:
            self._allow(str(device), _OF_FILES)

    def _allow(self, path: str, access: AccessFs) -> None:
        try:
            fd = os.open(path, os.O_PATH)
        except OSError:
            return
        if not stat.S_ISDIR(os.fstat(fd).st_mode):
            access &= _OF_FILES
        py_landlock.add_rule(self._fd, py_landlock.PathBeneathAttr(access & self._handled, fd))
        # A rule belongs to an inode, and /proc makes new inodes for files that nobody holds open.
        if not Path(path).is_relative_to("/proc"):
            os.close(fd)
