# Apache 2.2 and 2.4 name the client before the message.
service: web
program: httpd(?:/.*)?|apache2?
rules:
  - pattern: '(?:\[<time>\] )?\[[a-z_0-9:]+\] (?:\[pid [^]]*\] )?\[client (?P<source>[^ ]+)\] (?:AH[0-9]+: |Digest: )?user `?(?P<user>[^:]*?)''?(?: not found| in realm `[^:]*'' not found|: authentication failure for|: password mismatch)'
    signature: "apache: Login failed"
    outcome: failure
  - pattern: '(?:\[<time>\] )?\[[a-z_0-9:]+\] (?:\[pid [^]]*\] )?\[client (?P<source>[^ ]+)\] (?:AH[0-9]+: )?client denied by server configuration'
    signature: "apache: Access forbidden"
  - pattern: '(?:\[<time>\] )?\[[a-z_0-9:]+\] (?:\[pid [^]]*\] )?\[client (?P<source>[^ ]+)\] (?:AH[0-9]+: )?(?:File does not exist|script .* not found or unable to stat|script not found)'
    signature: "apache: File not found"
  - pattern: '\[<time>\] \[[a-z_0-9:]+\] (?:\[pid [^]]*\] )?(?:AH[0-9]+: |Apache/)'
    ignore: true
tests:
  - line: '[Mon Mar 09 10:00:01.000000 2026] [auth_basic:error] [pid 7:tid 8] [client 198.51.100.7:4001] AH01617: user ann: authentication failure for "/a": Password Mismatch'
    user: ann
    outcome: failure
  - line: '[Mon Mar 09 10:00:01 2026] [error] [client 198.51.100.7] client denied by server configuration: /srv/a'
  - line: '[Mon Mar 09 10:00:01 2026] [error] [client 198.51.100.7] File does not exist: /srv/[client 192.0.2.1] user a not found'
    outcome: null
  - line: '[Mon Mar 09 10:00:01.000000 2026] [mpm_event:notice] [pid 7:tid 8] AH00489: Apache/2.4.62 configured'
    events: 0
