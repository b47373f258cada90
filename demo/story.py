"""The demo's steps, in a lab that vanishes with this process however it ends."""

import time
from pathlib import Path

from demo.narration import Narrator
from demo.session import Session
from tests.end_to_end.daemon import CONFIG, Daemon
from tests.lab import Lab
from tests.lab.services import Sshd

GUESSES = ("123456", "password", "letmein")
SETTINGS = f"""\
jails:
  sshd:
    use: sshd
    sources: [{{ring: auth}}]
    maxretry: {len(GUESSES)}
    bantime: 15s
"""
SHIM = ("ips", "ring", "exec", "auth", "--no-pass-on", "--")
_CLOCK_SLACK_S = 0.05  # the kernel compares a ban's end with its coarse clock


def tell_story(narrator: Narrator) -> None:
    with Lab() as lab:
        story = _Story(narrator, lab)
        story.start_server()
        story.connect_user()
        story.guess_passwords()
        story.show_drops()
        story.await_expiry()
        narrator.chapter("Clean up")
        story.daemon.stop()
    is_gone = not Path(lab.mount_namespace).exists()
    has_ended = all(process.returncode is not None for process in lab.processes)
    narrator.saw(is_gone and has_ended, "Processes ended; the namespaces took the rest with them")


class _Story:
    def __init__(self, narrator: Narrator, lab: Lab) -> None:
        self.say = narrator
        narrator.chapter("Two network namespaces, joined by a veth pair")
        self.server, self.client = lab.pair()
        self.attacker = self.client.ipv4
        self.user = self.client.add_address("203.0.113.3")
        for name, address in (("The attacker", self.attacker), ("The user", self.user)):
            answered = self.client.reaches(self.server.ipv4, address, seconds=10)
            narrator.saw(answered, f"{name}, at {address}, can ping the server")
        self.daemon = Daemon(self.server)

    def start_server(self) -> None:
        self.say.chapter("The server starts `ips run`, and OpenSSH with its log in a ring")
        self.say.quote(Path(CONFIG).name, SETTINGS)
        self.daemon.configure(SETTINGS)
        self.daemon.start()
        mode = self.daemon.status()["interfaces"].get("eth0")
        self.say.saw("xdp" in self.server.ip("link show eth0"), f"XDP is on eth0, in {mode} mode")
        self.sshd = Sshd(self.server, wrapper=SHIM)
        self.say.saw(self._await_record("Server listening on 0.0.0.0"), "sshd logs into the ring")

    def connect_user(self) -> None:
        self.say.chapter("The user logs in, and stays")
        self.session = Session(self.sshd, self.client, self.user)
        self._await_record(f"Accepted password for {self.sshd.USER} from {self.user}")
        self.say.saw(self.session.still_echoes(), "The session echoes what is typed")

    def guess_passwords(self) -> None:
        self.say.chapter("The attacker guesses the user's password, with the real ssh client")
        for count, password in enumerate(GUESSES, 1):
            if self.daemon.banned():
                self.say.saw(False, f"nobody is banned before guess {count}")
            self._guess(password, count)
        self._await_log(f"[sshd] Ban {self.attacker}")
        bans = self.daemon.json("list")
        banned = [ban["address"] for ban in bans]
        self.say.saw(banned == [self.attacker], f"{self.attacker} is banned, and nobody else")
        self.expires = bans[0]["expires"]

    def show_drops(self) -> None:
        self.say.chapter("XDP drops the attacker's packets")
        before = self._dropped()
        self.say.saw(not self._answers_attacker(), "A ping gets no answer")
        logged_in = self.sshd.log_in(self.client, source=self.attacker, seconds=2)
        self.say.saw(not logged_in, "ssh cannot connect, even with the right password")
        dropped = self._dropped() - before
        self.say.saw(dropped > 0, f"The XDP program has dropped {dropped} packets meanwhile")
        self.say.saw(self.session.still_echoes(), "The user's session goes on")
        self.say.quote("ips why", self.daemon.ips("why", self.attacker).stdout)

    def await_expiry(self) -> None:
        self.say.chapter("The ban expires")
        with self.say.waiting("") as status:
            while not (answered := self._answers_attacker()) and time.time() < self.expires + 10:
                left_s = max(0, self.expires - time.time())
                status.update(
                    f"{left_s:.0f} s left; {self._dropped()} packets dropped; "
                    f"The user has had {self.session.echoes} echoes"
                )
        is_due = time.time() > self.expires - _CLOCK_SLACK_S
        self.say.saw(answered and is_due, "Pings went unanswered until the ban's end, and now pass")
        self._await_log(f"[sshd] Unban {self.attacker}")
        logged_in = self.sshd.log_in(self.client, source=self.attacker)
        self.say.saw(logged_in, f"{self.attacker} gets through to sshd again")
        self.say.saw(
            self.session.still_echoes(),
            f"The user stayed connected throughout: {self.session.echoes} echoes, "
            f"the slowest in {self.session.slowest_echo_s * 1000:.0f} ms",
        )

    def _guess(self, password: str, count: int) -> None:
        def failures() -> int:
            return int(self.daemon.status()["jails"]["sshd"]["failures"])

        # Not waited for: after the last guess, the ban may leave it hanging.
        self.sshd.start_guess(self.client, password, source=self.attacker)
        self.daemon.wait_until(lambda: failures() >= count, f"failure {count}")
        counted = f'"{password}" is refused: failure {count} of {len(GUESSES)}'
        self.say.saw(failures() == count, counted)

    def _answers_attacker(self) -> bool:
        return bool(self.client.reaches(self.server.ipv4, self.attacker))

    def _dropped(self) -> int:
        return int(self.daemon.status()["firewall"]["packets_dropped"])

    def _await_record(self, text: str) -> str:
        def find() -> str | None:
            return _line_with(text, self.daemon.ips("ring", "tail", "auth").stdout)

        record: str = self.sshd.process.wait_until(find, f'"{text}" in the ring', 10)
        self.say.quote("ring auth", record)
        return record

    def _await_log(self, text: str) -> None:
        line = self.daemon.wait_until(lambda: _line_with(text, self.daemon.log()), text, 10)
        self.say.quote("ips run", line)


def _line_with(text: str, lines: str) -> str | None:
    return next((line for line in lines.splitlines() if text in line), None)
