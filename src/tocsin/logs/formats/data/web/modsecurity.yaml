# ModSecurity's messages in Apache's and nginx's error logs, and its JSON audit log. The rule's own text comes
# before the data that it matched, so the first `[msg` is not the client's.
- name: modsecurity
  program: httpd|apache2?|nginx
  service: web
  rules:
    - pattern: '(?:\[<time>\] )?\[[a-z0-9]*:?[a-z]+\] (?:\[pid [^]]*\] )?(?:\[client [^ ]*:[0-9]+\] )?\[client (?P<source>[^ ]+)\] ModSecurity: '
      search: &details
        - ' \[id "(?P<rule_id>[0-9]+)"\]'
        - ' \[msg "(?P<signature>[^"(]*[^"( ])'
        - ' \[severity "(?P<severity>[A-Z0-9]+)"\]'
        - ' \[uri "(?P<path>[^"]*)"\]'
    - pattern: '<time> \[[a-z]+\] [0-9#]+: \*[0-9]+ \[client <source>\] ModSecurity: '
      search: *details
  values: &levels
    severity: {critical: "[0-2]", high: "3", medium: "4", low: "5"}
  tests:
    - line: '[Mon Mar 09 10:00:01.000000 2026] [security2:error] [pid 7:tid 8] [client 198.51.100.7:4001] [client 198.51.100.7] ModSecurity: Warning. detected SQLi using libinjection. [file "/etc/crs/942.conf"] [line "65"] [id "942100"] [msg "SQL Injection Attack Detected via libinjection"] [severity "CRITICAL"] [uri "/a"]'
      signature: SQL Injection Attack Detected via libinjection
      rule_id: "942100"
      severity: critical
    - line: '2026/03/09 10:00:01 [error] 7#7: *1 [client 198.51.100.7] ModSecurity: Access denied with code 403 (phase 2). [id "949110"] [msg "Inbound Anomaly Score Exceeded (Total Score: 5)"] [severity "2"] [uri "/a"], client: 198.51.100.7, server: x'
      signature: Inbound Anomaly Score Exceeded
      severity: critical
- name: modsecurity-audit
  service: web
  when: [transaction.client_ip|transaction.remote_address]
  fields:
    time: [transaction.time_stamp, transaction.time]
    source: [transaction.client_ip, transaction.remote_address]
    path: transaction.request.uri
    request: request.request_line
    status: [transaction.response.http_code, response.status]
    message: [transaction.messages, audit_data.messages]
  rules:
    - pattern: '\[ ?[{"]'
      search:
        - '(?:"message": ?"|\[msg \\?")(?P<signature>[^"\\(]*[^"\\( ])'
        - '(?:"ruleId": ?"|\[id \\?")(?P<rule_id>[0-9]+)'
        - '(?:"severity": ?"|\[severity \\?")(?P<severity>[A-Z0-9]+)'
  values: *levels
  tests:
    - line: '{"transaction":{"client_ip":"198.51.100.7","time_stamp":"Mon Mar  9 10:00:01 2026","request":{"uri":"/a"},"response":{"http_code":403},"messages":[{"message":"Path Traversal Attack (/../)","details":{"ruleId":"930100","severity":"2"}}]}}'
      signature: Path Traversal Attack
      rule_id: "930100"
