# The user name comes first, so the address is read from the very end.
program: vsftpd
prefix: '<time> \[pid [0-9]+\] '
rules:
  - pattern: '\[<user>\] FAIL LOGIN: Client "<source>"(?:, "[A-Za-z .]*")?$'
    signature: "vsftpd: Login failed"
    outcome: failure
  - pattern: '\[(?P<user>[^]]*)\] OK LOGIN: Client "<source>"$'
    signature: "vsftpd: Login"
    outcome: success
  - pattern: 'CONNECT: Client "'
    ignore: true
tests:
  - line: 'Mon Mar  9 10:00:01 2026 [pid 7] [a] FAIL LOGIN: Client "192.0.2.9"] FAIL LOGIN: Client "::ffff:198.51.100.7"'
    outcome: failure
  - line: 'Mar  9 10:00:01 ftp vsftpd[7]: [ann] OK LOGIN: Client "198.51.100.7"'
    user: ann
    outcome: success
  - line: 'Mon Mar  9 10:00:01 2026 [pid 7] CONNECT: Client "198.51.100.7"'
    events: 0
