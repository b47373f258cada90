"""Packet inspection: compiled rules, capture files and live interfaces."""
