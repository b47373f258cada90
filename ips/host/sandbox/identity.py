"""Whom a confined process runs as, and how it gives up being anything more."""

import ctypes
import errno
import grp
import itertools
import os
import pwd
from collections.abc import Callable
from dataclasses import dataclass

from ips.base.errors import ConfigError, IpsError

DEFAULT_USER = "fips-ips"

# Neither useradd nor systemd hands these out, and a container with 65,536 ids still has them.
_DAEMON_IDS = range(65520, 65525)
_SPARE_IDS = range(65525, 65530)
_MAX_ID = 2**32 - 2  # one more means "leave it as it is" to setresuid()

_PR_SET_DUMPABLE = 4
_PR_CAPBSET_DROP = 24
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


@dataclass(frozen=True)
class Account:
    name: str
    uid: int
    gid: int
    groups: tuple[int, ...] = ()


def find_account(user: str = DEFAULT_USER) -> Account:
    """`user` is a name or a number. Only the default name may be missing from the host."""
    is_number = user.isascii() and user.isdecimal() and int(user) <= _MAX_ID
    try:
        entry = pwd.getpwuid(int(user)) if is_number else pwd.getpwnam(user)
        account = Account(entry.pw_name, entry.pw_uid, entry.pw_gid)
    except (KeyError, ValueError):
        if user == DEFAULT_USER:
            return _unused_account(_DAEMON_IDS)
        if not is_number:
            raise ConfigError(
                f'user: there is no account "{user}"; create it, or leave `user` out'
            ) from None
        account = Account(user, int(user), int(user))
    if 0 in (account.uid, account.gid):
        raise ConfigError(
            f'user: "{user}" is root or has root\'s group; name another, or leave `user` out'
        )
    return account


def spare_account() -> Account:
    """For a command that needs no files of its own: it cannot touch the daemon's, or signal it."""
    return _unused_account(_SPARE_IDS)


def _unused_account(ids: range) -> Account:
    for number in ids:
        if not _is_known(pwd.getpwuid, number) and not _is_known(grp.getgrgid, number):
            return Account(str(number), number, number)
    raise IpsError(f"cannot give up root: the ids {ids[0]} to {ids[-1]} all belong to accounts")


def _is_known(look_up: Callable[[int], object], number: int) -> bool:
    try:
        look_up(number)
    except KeyError:
        return False
    return True


def is_root() -> bool:
    return 0 in os.getresuid()


def own_account() -> Account:
    uid = os.geteuid()
    name = pwd.getpwuid(uid).pw_name if _is_known(pwd.getpwuid, uid) else str(uid)
    return Account(name, uid, os.getegid())


def empty_bounding_set() -> bool:
    """It takes CAP_SETPCAP, so it comes before `become`."""
    for capability in itertools.count():
        if _prctl(_PR_CAPBSET_DROP, capability) < 0:
            break
    return ctypes.get_errno() == errno.EINVAL  # past the last capability


def become(account: Account) -> None:
    try:
        if 0 in (account.uid, account.gid, *account.groups):
            raise OSError(errno.EINVAL, "that is root")
        os.setgroups(account.groups)
        os.setresgid(account.gid, account.gid, account.gid)
        os.setresuid(account.uid, account.uid, account.uid)
    except OSError as error:
        raise IpsError(
            f"cannot give up root for the user {account.name}: {error.strerror}\n"
            f"root needs CAP_SETUID and CAP_SETGID for that, and a container the id {account.uid}"
        ) from None


def give_up_privileges() -> None:
    """Any user can have been handed capabilities, so this is not left to the change of user."""
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    empty_sets = (ctypes.c_uint32 * 6)()  # the ambient set empties with them
    if (
        _libc.capset(header, empty_sets) < 0
        or _prctl(_PR_SET_NO_NEW_PRIVS, 1) < 0
        or _prctl(_PR_SET_DUMPABLE, 0) < 0
    ):
        raise IpsError(f"cannot give up privileges: {os.strerror(ctypes.get_errno())}")


def _prctl(option: int, value: int) -> int:
    result: int = _libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
    return result
