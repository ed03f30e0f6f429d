# A user name ends at its first colon, so it cannot hold ", client: ".
service: web
program: nginx
prefix: '<time> \[[a-z]+\] [0-9]+#[0-9]+: '
rules:
  - pattern: '\*[0-9]+ user "(?P<user>[^:]*)"(?:: password mismatch| was not found in "[^"]*"), client: <source>, server: [^,]*(?:, request: "(?P<request>[^"]*))?'
    signature: "nginx: Login failed"
    outcome: failure
  - pattern: '\*[0-9]+ limiting (?:requests, excess: [0-9.]+|connections) by zone "[^"]*", client: <source>, server: [^,]*(?:, request: "(?P<request>[^"]*))?'
    signature: "nginx: Rate limit reached"
  - pattern: '\*[0-9]+ access forbidden by rule, client: <source>, server: [^,]*(?:, request: "(?P<request>[^"]*))?'
    signature: "nginx: Access forbidden"
  # Other messages about a connection may quote a decoded path, newlines and all.
  - pattern: '\*[0-9]+ .*?, client: <source>, server: [^,]*(?:, request: "(?P<request>[^"]*))?'
    signature: "nginx: Error"
    spoofable: true
    unescaped: true
  - pattern: '\*[0-9]+ '
    ignore: true
    unescaped: true
  - pattern: '(?:signal|start|exit|using|nginx/|built|OS:|getrlimit|gracefully|worker|reopening)'
    ignore: true
tests:
  - line: '2026/03/09 10:00:01 [error] 12#12: *1 open() "/srv/.env" failed (2: No such file or directory), client: 198.51.100.7, server: x, request: "GET /.env HTTP/1.1"'
    path: /.env
    spoofable: true
  - line: '2026/03/09 10:00:01 [error] 12#12: *1 user "admin": password mismatch, client: 198.51.100.7, server: x, request: "GET /a HTTP/1.1", host: "x"'
    user: admin
    path: /a
    outcome: failure
  - line: '2026/03/09 10:00:01 [error] 12#12: *1 limiting requests, excess: 5.1 by zone "one", client: 198.51.100.7, server: x, request: "GET / HTTP/1.1"'
    outcome: null
  - line: '2026/03/09 10:00:01 [error] 12#12: *1 access forbidden by rule, client: 198.51.100.7, server: x'
  - line: '2026/03/09 10:00:01 [notice] 12#12: start worker processes'
    events: 0
