# Its own file has syslog's header too. The client comes first, as (name[address]).
program: proftpd
rules:
  - pattern: '(?:[^ ]+ )?\([^ \[]*\[<source>\]\)(?::| -) USER (?P<user>[^ ]+): Login successful\.? *$'
    signature: "proftpd: Login"
    outcome: success
  - pattern: '(?:[^ ]+ )?\([^ \[]*\[<source>\]\)(?::| -) USER <user>(?: \(Login failed\)|: no such user found)'
    signature: "proftpd: Login failed"
    outcome: failure
tests:
  - line: '2026-03-09 10:00:01,000 ftp proftpd[7] ftp.example (a.example[::ffff:198.51.100.7]): USER ann (Login failed): Incorrect password'
    user: ann
    outcome: failure
  - line: 'Mar  9 10:00:01 ftp proftpd[7]: 192.0.2.1 (198.51.100.7[198.51.100.7]) - USER ann: Login successful.'
    outcome: success
