# auditd writes a name with odd characters in hexadecimal, so no field holds a space.
program: audi(?:t|spd|sp-syslog)
rules:
  - pattern: '(?:node=<host> )?type=USER_AUTH msg=audit\((?P<time>[0-9.]+):[0-9]+\): .* acct="?(?P<user>[^ "]*)"? .* addr=(?P<source>[^ ]+) .*res=(?P<outcome>failed|success)'
    signature: "auditd: Authentication"
  - pattern: '(?:node=<host> )?type=USER_LOGIN msg=audit\((?P<time>[0-9.]+):[0-9]+\): .* addr=(?P<source>[^ ]+) .*res=(?P<outcome>failed|success)'
    search: [' acct="?(?P<user>[^ "]*)']
    signature: "auditd: Login"
  - pattern: '(?:node=[^ ]+ )?type=[A-Z_]+ msg=audit\((?P<time>[0-9.]+):'
    ignore: true
tests:
  - line: 'type=USER_AUTH msg=audit(1773050401.000:7): pid=7 uid=0 auid=4294967295 ses=4294967295 msg=''op=PAM:authentication grantors=? acct="ann" exe="/usr/sbin/sshd" hostname=198.51.100.7 addr=198.51.100.7 terminal=ssh res=failed'''
    user: ann
    outcome: failure
  - line: 'type=USER_LOGIN msg=audit(1773050401.000:8): pid=7 uid=0 auid=1000 ses=3 msg=''op=login id=1000 exe="/usr/sbin/sshd" hostname=? addr=198.51.100.7 terminal=ssh res=success'''
    outcome: success
  - line: 'type=SYSCALL msg=audit(1773050401.000:9): arch=c000003e syscall=59'
    events: 0
