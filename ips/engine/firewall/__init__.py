"""The typed face of the firewall's C parts. `ips.firewall` decides what is done with them."""

from ips.engine.firewall.handle import FirewallHandle
from ips.engine.firewall.kernel_bans import KernelBan, KernelBans, KernelJail

__all__ = ["FirewallHandle", "KernelBan", "KernelBans", "KernelJail"]
