"""Where packets are dropped: XDP or nftables, with or without a daemon."""
