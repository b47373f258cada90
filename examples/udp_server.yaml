# For `udp_server 4000 TOKEN udp-server`.
# A UDP sender's address can be forged, so the jail closes only the server's own port.
rings:
  udp-server: {lanes: 1, size: 4M}
jails:
  udp-server:
    sources: [{ring: udp-server}]
    maxretry: 3
    ports: [udp/4000]
