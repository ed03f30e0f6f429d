when: [reqId, remoteAddr, message]
fields:
  time: time
  source: remoteAddr
  method: method
  path: url
  message: message
rules:
  - pattern: 'Login failed: ''?(?P<user>.*?)''? \(Remote IP: [^ ]*\)$'
    signature: "nextcloud: Login failed"
    outcome: failure
  - pattern: 'Two-factor challenge failed: (?P<user>.*) \(Remote IP: '
    signature: "nextcloud: Second factor failed"
    outcome: failure
  - pattern: 'Login successful: "<user>"'
    signature: "nextcloud: Login"
    outcome: success
tests:
  - line: '{"reqId":"a","time":"2026-03-09T10:00:01+00:00","remoteAddr":"198.51.100.7","url":"/login","message":"Login failed: ann (Remote IP: 198.51.100.7)"}'
    user: ann
    outcome: failure
  - line: '{"reqId":"a","time":"2026-03-09T10:00:01+00:00","remoteAddr":"198.51.100.7","message":"Two-factor challenge failed: ann (Remote IP: 198.51.100.7)"}'
  - line: '{"reqId":"a","time":"2026-03-09T10:00:01+00:00","remoteAddr":"198.51.100.7","message":"Login successful: \"ann\""}'
    outcome: success
