# A host is written name (helo) [address]. The client chooses the helo, which Exim lets hold no space.
program: exim[0-9]*
prefix: '<time>(?: [-+][0-9]{4})? (?:\[[0-9]+\] )?'
rules:
  - pattern: '[A-Za-z0-9_]+ authenticator failed for (?:H=)?(?:[^ (\[]+ )?(?:\([^ ]*\) )?\[<source>\](?::[0-9]+)?(?: I=[^ ]+)?(?: Ci=[0-9]+)?: 535 [^(]*(?:\(set_id=<user>\))?'
    signature: "exim: Login failed"
    outcome: failure
  - pattern: '[0-9A-Za-z-]+ <= [^ "]+ H=(?:[^ (\[]+ )?(?:\([^ ]*\) )?\[<source>\](?::[0-9]+)?(?: [A-Za-z]+=[^ "]+)*? A=[A-Za-z0-9_]+:(?P<user>[^ ]+)'
    signature: "exim: Login"
    outcome: success
  - pattern: 'H=(?:[^ (\[]+ )?(?:\([^ ]*\) )?\[<source>\].* rejected RCPT .*: relay not permitted$'
    signature: "exim: Relay refused"
  - pattern: 'H=(?:[^ (\[]+ )?(?:\([^ ]*\) )?\[<source>\].* rejected '
    signature: "exim: Mail refused"
  - pattern: '(?:(?:Start|End) queue run|exim [0-9.]+ daemon started|[0-9A-Za-z]{6}-[0-9A-Za-z]{6,11}-[0-9A-Za-z]{2,4} )'
    ignore: true
tests:
  - line: '2026-03-09 10:00:01 login_server authenticator failed for a.example ([192.0.2.9]) [198.51.100.7]:4001 I=[192.0.2.1]:587: 535 Incorrect authentication data (set_id=ann)'
    user: ann
    outcome: failure
  - line: '2026-03-09 10:00:01 1abcDE-000123-4F <= ann@example.org H=(pc) [198.51.100.7] P=esmtpsa X=TLS1.3:AES:256 CV=no A=plain:ann S=400'
    outcome: success
  - line: '2026-03-09 10:00:01 H=(pc) [198.51.100.7] F=<a@example.org> rejected RCPT <b@example.net>: relay not permitted'
  - line: '2026-03-09 10:00:01 H=(pc) [198.51.100.7] F=<a@example.org> rejected RCPT <b@example.org>: Unrouteable address'
  - line: '2026-03-09 10:00:01 Start queue run: pid=7'
    events: 0
