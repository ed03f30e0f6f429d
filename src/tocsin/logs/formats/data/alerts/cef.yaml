# ArcSight's Common Event Format. In the extension a value's own "=" is escaped, so a key cannot be imitated.
strict: true
rules:
  - pattern: 'CEF: ?[01]\|(?:(?:[^|\\]|\\.)*\|){3}(?P<rule_id>(?:[^|\\]|\\.)*)\|(?P<signature>(?:[^|\\]|\\.)*)\|(?P<severity>[^|]*)\|'
    search:
      - '(?: |[^\\]\|)(?:src|c6a2)=<source>'
      - '(?: |[^\\]\|)(?:dst|c6a3)=<destination>'
      - '(?: |[^\\]\|)(?:rt|end|start)=(?P<time>[0-9]{10,13}|[A-Z][a-z]{2} [0-9]+ [0-9]{4} [0-9:.]+(?: UTC| GMT(?:[-+][0-9:]+)?)?|[0-9]{4}-[^ ]+)'
      - '(?: |[^\\]\|)dvchost=<host>'
      - '(?: |[^\\]\|)[ds]user=(?P<user>[^ ]+)'
      - '(?: |[^\\]\|)cnt=<count>'
      - '(?: |[^\\]\|)proto=<protocol>'
      - '(?: |[^\\]\|)request=<path>'
      - '(?i)log[io]n.*(?: |[^\\]\|)outcome=<outcome>'
values:
  severity: {low: "[0-3]", medium: "[4-6]", high: "[78]", critical: "9|10|(?i)very-high"}
tests:
  - line: 'Mar  9 10:00:01 fw CEF:0|Vendor|IPS|1.0|100|worm stopped|10|msg=a src\=192.0.2.9 src=198.51.100.7 proto=UDP'
    signature: worm stopped
    host: fw
    severity: critical
    spoofable: true
  - line: 'CEF:0|Vendor|VPN|1.0|7|Login|3|rt=1773050401000 src=198.51.100.7 suser=ann outcome=failure'
    user: ann
    outcome: failure
