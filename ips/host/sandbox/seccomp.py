"""Which system calls a confined process may make. Any other fails, and the process goes on."""

import errno
import os
import socket
import termios
from collections.abc import Iterator
from contextlib import suppress

import pyseccomp
from pyseccomp import EQ, MASKED_EQ, NE, Arg

from ips.host.sandbox.reach import Reach

# The names are those of x86-64 and aarch64 together. Each lacks some, which are skipped.
_ALWAYS = {
    "descriptors": """read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2
        lseek close close_range dup dup2 dup3 pipe pipe2 fcntl flock fadvise64 ftruncate
        fallocate fsync fdatasync memfd_create""",
    "paths": """open openat stat lstat fstat newfstatat statx statfs fstatfs access faccessat
        faccessat2 readlink readlinkat getdents64 getcwd umask""",
    "memory": "brk mmap munmap mremap mprotect madvise msync membarrier",
    "waiting": """poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait
        epoll_pwait2 eventfd2 timerfd_create timerfd_settime timerfd_gettime inotify_init1
        inotify_add_watch inotify_rm_watch futex nanosleep clock_nanosleep sched_yield pause""",
    "threads": """set_robust_list set_tid_address rseq sched_getaffinity getcpu exit exit_group
        restart_syscall waitid""",
    "signals": """rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait
        rt_sigsuspend sigaltstack alarm setitimer""",
    "facts": """getpid getppid gettid getpgrp getuid geteuid getgid getegid getresuid getresgid
        getgroups getrlimit getrusage times uname sysinfo getrandom clock_gettime clock_getres
        gettimeofday time""",
    # asyncio calls listen() on a socket that it is handed, even if that listens already.
    "open sockets": """listen accept accept4 recvfrom recvmsg recvmmsg shutdown getsockname
        getpeername getsockopt setsockopt""",
}
_TO_WRITE = "mkdir mkdirat rename renameat renameat2 unlink unlinkat rmdir chmod fchmod fchmodat"

_TCGETS2 = 0x802C542A
_IOCTLS = (  # none of them types into a terminal, or changes it
    *(termios.FIONBIO, termios.FIONREAD, termios.FIOCLEX, termios.FIONCLEX, termios.TIOCOUTQ),
    *(termios.TCGETS, _TCGETS2, termios.TIOCGWINSZ, termios.TIOCGPGRP),
)
_PRCTLS = {"SET_PDEATHSIG": 1, "SET_NAME": 15, "GET_NAME": 16, "SET_TIMERSLACK": 29}

_CLONE_THREAD = 0x10000
_CLONE_NAMESPACES = 0x7E020000
_SOCKET_TYPE_MASK = 0xF

# From this number on, calls are numbered alike everywhere, and libc falls back on an older call
# if it is told that the kernel lacks one. So it is with clone3, whose flags a filter cannot see.
_NEWER_CALLS = range(424, 512)

Rule = tuple[str, *tuple[Arg, ...]]


def apply(reach: Reach) -> None:
    calls = _listed_calls(reach) if reach.driver_devices is None else _calls_of_a_driver()
    # Other architectures number their calls differently, and no honest code here uses them.
    calls.set_attr(pyseccomp.Attr.ACT_BADARCH, pyseccomp.KILL_PROCESS)
    calls.set_attr(pyseccomp.Attr.CTL_TSYNC, 1)
    with suppress(OSError):  # or Linux before 5.16 would slow every store, against Spectre
        calls.set_attr(pyseccomp.Attr.CTL_SSB, 1)
    calls.load()


def _calls_of_a_driver() -> pyseccomp.SyscallFilter:
    """No list fits every vendor's driver, so this only shuts the ways to the network."""
    calls, refusal = pyseccomp.SyscallFilter(pyseccomp.ALLOW), pyseccomp.ERRNO(errno.EPERM)
    calls.add_rule(refusal, "socket", Arg(0, NE, socket.AF_UNIX))
    calls.add_rule(refusal, "io_uring_setup")
    return calls


def _listed_calls(reach: Reach) -> pyseccomp.SyscallFilter:
    calls, allowed = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.EPERM)), set()
    for name, *conditions in _rules(reach):
        if (number := pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name)) >= 0:
            calls.add_rule(pyseccomp.ALLOW, number, *conditions)
            allowed.add(number)
    for number in set(_NEWER_CALLS) - allowed:
        calls.add_rule(pyseccomp.ERRNO(errno.ENOSYS), number)
    return calls


def _rules(reach: Reach) -> Iterator[Rule]:
    names = " ".join([*_ALWAYS.values(), _TO_WRITE if reach.write else ""])
    yield from ((name,) for name in names.split())
    yield from (("ioctl", Arg(1, EQ, request)) for request in _IOCTLS)
    yield from (("prctl", Arg(0, EQ, option)) for option in _PRCTLS.values())
    yield "clone", Arg(0, MASKED_EQ, _CLONE_THREAD | _CLONE_NAMESPACES, _CLONE_THREAD)
    yield "kill", Arg(0, EQ, os.getpid())
    yield "tgkill", Arg(0, EQ, os.getpid())
    yield "prlimit64", Arg(0, EQ, 0)
    # Not a pair of datagram sockets: either of those could send to any socket's path.
    for kind in socket.SOCK_STREAM, socket.SOCK_SEQPACKET:
        yield "socketpair", Arg(0, EQ, socket.AF_UNIX), Arg(1, MASKED_EQ, _SOCKET_TYPE_MASK, kind)
    # TCP Fast Open connects without connect(), which is where Landlock checks the port.
    for name, flags_place in ("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3):
        yield name, Arg(flags_place, MASKED_EQ, socket.MSG_FASTOPEN, 0)
    if reach.tcp_ports:
        yield from _network_rules()


def _network_rules() -> Iterator[Rule]:
    """UDP is for looking up names. Landlock would not check the ports of MPTCP or SCTP."""
    yield ("connect",)
    protocols = {socket.SOCK_STREAM: socket.IPPROTO_TCP, socket.SOCK_DGRAM: socket.IPPROTO_UDP}
    for family in socket.AF_INET, socket.AF_INET6:
        for kind, protocol in protocols.items():
            of_kind = Arg(1, MASKED_EQ, _SOCKET_TYPE_MASK, kind)
            yield "socket", Arg(0, EQ, family), of_kind, Arg(2, EQ, 0)
            yield "socket", Arg(0, EQ, family), of_kind, Arg(2, EQ, protocol)
