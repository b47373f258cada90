"""The package's Python drives the host's OpenCL driver, within the unit."""

import pytest

from tests.lab import wait_until
from tests.packages.booted import Booted, built

pytestmark = pytest.mark.timeout(600)

CONFIG = "jails: {web: {rules: [web.rules], sources: [{packets: lo}], gpu: always}}\n"
RULES = 'alert udp any any -> any any (content:"evil"; sid:1;)\n'
SOURCE = "packets:lo/web"


def test_manuals_steps_offload_the_search(lab):
    host = Booted(lab, "with-opencl")
    host.run("dpkg", "--install", host.bring(built("deb")))
    host.path("/etc/ips/ips.yaml").write_text(CONFIG)
    host.path("/etc/ips/web.rules").write_text(RULES)
    drop_in = "/etc/systemd/system/ips.service.d/gpu.conf"
    host.run("install", "-D", "-m644", "/usr/share/fips-ips/gpu.conf", drop_in)
    host.run("sh", "-c", "systemctl daemon-reload && systemctl restart ips")

    def counts_after_a_datagram():
        host.run("bash", "-c", "printf %500s evil >/dev/udp/127.0.0.1/9")
        return host.ask("status")["inspection"][SOURCE]

    wait_until(lambda: counts_after_a_datagram()["offloaded_bytes"], host.journal, 90)
    before = counts_after_a_datagram()["alerts"]
    wait_until(lambda: counts_after_a_datagram()["alerts"] > before + 1, host.journal)
    assert host.ask("status")["gpus"][SOURCE]["state"] == "ready"

    host.run("systemctl", "stop", "ips")
    assert (
        host.run("sh", "-c", "grep -ls 'ips[.]dispatcher' /proc/*/cmdline", check=False).stdout
        == ""
    )
