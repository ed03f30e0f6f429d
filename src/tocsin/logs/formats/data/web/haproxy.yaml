# `option httplog`. HAProxy encodes quotes in what it captures, so the first one opens the request.
service: web
requests: true
program: haproxy
rules:
  - pattern: '<source>:[0-9]+ \[<time>\] [^ ]+ [^ ]+ [-+0-9/]+ (?:<status>|-1) [^"]*"(?P<request>[^"]*)'
tests:
  - line: 'Mar  9 10:00:01 lb haproxy[7]: 198.51.100.7:58444 [09/Mar/2026:10:00:01.000] web~ app/a1 0/0/1/0/1 404 168 - - ---- 3/3/0/0/0 0/0 {example.org} "GET https://example.org/.env HTTP/2.0"'
    path: /.env
  - line: '198.51.100.7:58444 [09/Mar/2026:10:00:01.000] web web/<NOSRV> -1/-1/-1/-1/0 400 0 - - PR-- 1/1/0/0/0 0/0 "<BADREQ>"'
    method: null
    status: 400
