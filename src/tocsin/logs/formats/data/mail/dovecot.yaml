# The login process sums up a connection in one line. The user name comes before the address and may imitate it,
# so the address is the last.
program: dovecot|(?:imap|pop3|submission|managesieve)-login
prefix: '<time> '
rules:
  - pattern: '(?:[a-z0-9]+-login: )?(?:Info: )?(?:Disconnected|Aborted|Login aborted|Client|Too many)[^(<]*(?:\(size=[0-9]+\)[^(<]*)?\(auth failed, <count> attempts[^)]*\)[^:]*: (?:user=\x3c<user>>, )?(?:method=[^ ]+, )?rip=<source>(?:, |$)'
    signature: "dovecot: Login failed"
    outcome: failure
  - pattern: '(?:[a-z0-9]+-login: )?(?:Info: )?(?:Login|Logged in): user=\x3c<user>>, (?:method=[^ ]+, )?rip=<source>(?:, |$)'
    signature: "dovecot: Login"
    outcome: success
tests:
  - line: 'Mar  9 10:00:01 mx dovecot[7]: imap-login: Disconnected: Connection closed (auth failed, 3 attempts in 2 secs): user=<a>, rip=192.0.2.9, >, method=PLAIN, rip=198.51.100.7, lip=192.0.2.1, TLS, session=<s>'
    count: 3
    outcome: failure
  - line: 'Mar 09 10:00:01 imap-login: Info: Login aborted: Logged out (auth failed, 1 attempts in 2 secs) (auth_failed): user=<ann>, method=PLAIN, rip=198.51.100.7, lip=192.0.2.1'
    user: ann
  - line: 'Mar  9 10:00:01 mx dovecot: pop3-login: Login: user=<ann>, method=PLAIN, rip=198.51.100.7, lip=192.0.2.1, mpid=8'
    outcome: success
