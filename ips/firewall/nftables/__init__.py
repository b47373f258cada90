"""The nftables back end: one table, spoken to over netlink, with no need for `nft`."""
