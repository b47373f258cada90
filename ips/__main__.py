from ips.cli import main

main()
