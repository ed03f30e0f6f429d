# The address is logged only if log_line_prefix has %h or %r, which must come before %u and %d: clients choose those.
program: postgres(?:ql)?[^ ]*
prefix: '(?P<time>[0-9]{4}-[0-9-]{5} [0-9:.]+ (?:UTC|[-+][0-9:]+)|[0-9]{4}-[0-9-]{5} [0-9:.]+)(?: [A-Z]{3,5})?[ :]'
rules:
  - pattern: '(?:\[[0-9-]+\]:? )*(?:(?:client|host)=)?<source>(?:\([0-9]+\))?[ :,].*?FATAL:  (?:[0-9A-Z]{5}: )?(?:password|PAM|LDAP) authentication failed for user "<user>"'
    signature: "postgresql: Login failed"
    outcome: failure
  - pattern: '(?:\[[0-9-]+\]:? )*(?:[^ ]+ )?FATAL:  (?:[0-9A-Z]{5}: )?no pg_hba.conf entry for host "<source>", user "(?P<user>[^"]*)"'
    signature: "postgresql: Host refused"
    outcome: failure
  - pattern: '(?:\[[0-9-]+\]:? )*(?:[^ ]+ )?(?:[^ ]+ )?FATAL:  (?:[0-9A-Z]{5}: )?(?:password|PAM|LDAP) authentication failed for user "<user>"'
    search: ['^[^"]*?(?:@[^ ]*|\]) <source>(?:\([0-9]+\))? FATAL:  ']
    signature: "postgresql: Login failed"
    outcome: failure
  - pattern: '(?:\[[0-9-]+\]:? )*(?:[^ ]+ )?(?:[^ ]+ )?(?:LOG|DETAIL):  '
    ignore: true
tests:
  - line: '2026-03-09 10:00:01.000 UTC [7] 198.51.100.7(4001) ann@shop FATAL:  password authentication failed for user "ann"'
    user: ann
    outcome: failure
  - line: '2026-03-09 10:00:01.000 UTC [7] ann@shop 198.51.100.7 FATAL:  password authentication failed for user "ann"'
  - line: '2026-03-09 10:00:01.000 UTC [7] ann@shop FATAL:  no pg_hba.conf entry for host "198.51.100.7", user "ann", database "shop", no encryption'
  - line: '2026-03-09 10:00:01.000 UTC [7] LOG:  checkpoint starting: time'
    events: 0
