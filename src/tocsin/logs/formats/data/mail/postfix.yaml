# Postfix names the client first, as name[address], and checks that the name is one.
program: postfix[a-z0-9_-]*(?:/[^ ]*)?
rules:
  # Not when the password server is down: "Connection lost to authentication server".
  - pattern: 'warning: [^ \[]+\[<source>\](?::[0-9]+)?: SASL [A-Za-z0-9_-]+ authentication failed: (?:Connection lost|generic failure|Temporary)'
    signature: "postfix: Login could not be checked"
  - pattern: 'warning: [^ \[]+\[<source>\](?::[0-9]+)?: SASL [A-Za-z0-9_-]+ authentication failed'
    search: [', sasl_username=(?:\(unavailable\)|<user>)$']
    signature: "postfix: Login failed"
    outcome: failure
  - pattern: '[0-9A-Za-z]+: client=[^ \[]+\[<source>\](?::[0-9]+)?, sasl_method=[^ ]+, sasl_username=(?P<user>[^,]+)'
    signature: "postfix: Login"
    outcome: success
  - pattern: '[0-9A-Za-z]+: reject: RCPT from [^ \[]+\[<source>\](?::[0-9]+)?: [45]54 [0-9.]+ <[^>]*>: Relay access denied'
    signature: "postfix: Relay refused"
  - pattern: '[0-9A-Za-z]+: reject: [A-Z-]+ from [^ \[]*\[<source>\]'
    signature: "postfix: Mail refused"
  - pattern: '(?:warning: non-SMTP command|improper command pipelining after [A-Z-]+|too many errors after [A-Z-]+) from [^ \[]+\[<source>\]'
    signature: "postfix: Protocol error"
tests:
  - line: 'Mar  9 10:00:01 mx postfix/submission/smtpd[7]: warning: unknown[198.51.100.7]: SASL LOGIN authentication failed: (reason unavailable), sasl_username=ann'
    user: ann
    outcome: failure
  - line: 'Mar  9 10:00:01 mx postfix/smtpd[7]: warning: unknown[198.51.100.7]: SASL PLAIN authentication failed: Connection lost to authentication server'
    outcome: null
  - line: 'Mar  9 10:00:01 mx postfix/smtpd[7]: 4F2A1: client=a.example[198.51.100.7], sasl_method=PLAIN, sasl_username=ann'
    outcome: success
  - line: 'Mar  9 10:00:01 mx postfix/smtpd[7]: NOQUEUE: reject: RCPT from unknown[198.51.100.7]: 554 5.7.1 <a@example.org>: Relay access denied; helo=<[192.0.2.1]>'
    signature: "postfix: Relay refused"
  - line: 'Mar  9 10:00:01 mx postfix/smtpd[7]: NOQUEUE: reject: RCPT from unknown[198.51.100.7]: 450 4.2.0 <a@example.org>: Greylisted'
    outcome: null
  - line: 'Mar  9 10:00:01 mx postfix/smtpd[7]: warning: non-SMTP command from unknown[198.51.100.7]: GET / HTTP/1.1'
