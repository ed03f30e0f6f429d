# nginx and Apache, common or combined, with or without a virtual host in front; also Traefik's text log.
# Servers escape quotes, so the first bare one opens the request.
service: web
requests: true
strict: true
rules:
  # The usual line, in a pattern that never has to go back, and so is matched three times as fast.
  - pattern: |-
      (?x)(?P<source>[0-9a-f.:]+)\ -\ (?P<user>[^\ "]+)\ \[(?P<time>[0-9][^\]\["]+)\]
      \ "(?P<method>[A-Z]+)\ (?P<path>/[^\ "\\]*)\ HTTP/[0-9.]+"\ <status>\ [^\ ]+
      \ "(?P<referrer>[^"\\]*)"\ "(?P<user_agent>[^"\\]*)"(?:\ "(?P<forwarded_for>[^"\\]*)")?$
  - pattern: |-
      (?x)(?:(?P<host>[A-Za-z0-9._*-]+)(?::[0-9]+)?\ )??(?P<source>[A-Za-z0-9.:%_-]+(?:,\ [0-9A-Fa-f.:]+)*)\ -
      \ (?P<user>""|(?:[^"\\]|\\.)*?)\ \[(?P<time>[0-9][^\]\["]+)\]
      \ "(?P<request>(?:[^"\\]|\\.)*)"\ <status>
      (?:\ [^\ ]+\ "(?P<referrer>(?:[^"\\]|\\.)*)"\ "(?P<user_agent>(?:[^"\\]|\\.)*)"
      (?:\ "(?P<forwarded_for>(?:[^"\\]|\\.)*)")?|\ |$)
tests:
  - line: '198.51.100.7 - - [09/Mar/2026:10:00:01 +0000] "GET /a?b HTTP/1.1" 404 1 "-" "x \" y" "192.0.2.1"'
    signature: GET 4xx
    path: /a?b
    referrer: null
    forwarded_for: 192.0.2.1
  - line: 'example.org:443 198.51.100.7 - a b [09/Mar/2026:10:00:01 +0000] "GET / HTTP/1.1" 401 1'
    host: example.org
    user: a b
    outcome: failure
  - line: '198.51.100.7 - ann [09/Mar/2026:10:00:01 +0000] "PUT /a HTTP/2.0" 201 1'
    outcome: success
  - line: '198.51.100.7 - - [09/Mar/2026:10:00:01 +0000] "\x16\x03\x01" 400 1 "-" "-"'
    method: null
    path: \x16\x03\x01
