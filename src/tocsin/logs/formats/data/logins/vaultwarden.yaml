# The address comes before the user name.
program: vaultwarden
prefix: '\[(?P<time>[0-9]{4}-[^]]+)\]'
rules:
  - pattern: '\[[a-z_:]+\]\[ERROR\] Username or password is incorrect\. Try again\. IP: <source>\. Username: <user>\.$'
    signature: "vaultwarden: Login failed"
    outcome: failure
  - pattern: '\[[a-z_:]+\]\[ERROR\] Invalid (?:admin token\.|TOTP code! Server time: [^A-Z]*UTC) IP: <source>'
    signature: "vaultwarden: Token refused"
    outcome: failure
  - pattern: '\[[a-z_:]+\]\[INFO\] User (?P<user>[^ ]+) logged in successfully\. IP: <source>$'
    signature: "vaultwarden: Login"
    outcome: success
  - pattern: '\[(?:start|request|response)\]\[INFO\] '
    ignore: true
tests:
  - line: '[2026-03-09 10:00:01.000][vaultwarden::api::identity][ERROR] Username or password is incorrect. Try again. IP: 198.51.100.7. Username: ann@example.org.'
    user: ann@example.org
    outcome: failure
  - line: '[2026-03-09 10:00:01.000][vaultwarden::api::admin][ERROR] Invalid admin token. IP: 198.51.100.7'
  - line: '[2026-03-09 10:00:01.000][vaultwarden::api::identity][INFO] User ann@example.org logged in successfully. IP: 198.51.100.7'
    outcome: success
  - line: '[2026-03-09 10:00:01.000][request][INFO] GET /'
    events: 0
