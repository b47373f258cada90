description: Failed SMTP logins to Exim
warning: >-
  Exim logs no address when a HELO name overflows its log buffer, so a client can guess unseen.
  In acl_smtp_auth, add: deny condition = ${if >{${strlen:$sender_helo_name}}{255}}
program: [exim*]

# The HELO name comes before the address, but Exim allows no space in it. The ident (U=) and the
# user name (set_id=) come after. So the peer is the first address that stands as a word.
failregex:
  - '^(?:\[\d++\] )?[^ ]++ authenticator failed for(?>.*? (?:H=)?\[<HOST>\](?::\d++)?(?=: | I=| U=| Ci=))(?: I=\[[^\]]*+\]:\d++)?(?: Ci=\d++)?(?: U=.*?)?: 535 Incorrect authentication data'

usual_sources:
  - file: /var/log/exim4/mainlog
  - file: /var/log/exim/main.log
  - file: /var/log/exim/mainlog

samples:
  - line: '2026-03-02 10:00:00 login_server authenticator failed for (User) [203.0.113.5]: 535 Incorrect authentication data (set_id=info)'
    offender: 203.0.113.5
  - line: '2026-03-02 10:00:01.250 +0100 [1200] plain authenticator failed for host.example.net ([192.0.2.9]) [2001:db8::5]:40100 I=[2001:db8::1]:587: 535 Incorrect authentication data'
    offender: 2001:db8::5

  - line: '2026-03-02 10:01:00 plain authenticator failed for (laptop) [198.51.100.4]: 435 Unable to authenticate at present (set_id=x [192.0.2.9]: 535 Incorrect authentication data)'
  - line: '2026-03-02 10:01:01 1tAbCd-000123-4X <= staff@example.org H=(laptop) [198.51.100.5] P=esmtpsa A=plain:staff S=812'
