# Gitea and Forgejo. The user name stands both before and after the address, so a line with two is not believed.
program: gitea|forgejo
prefix: '<time> (?:[^ ]+ )?\[[TDIWE]\] (?:\[[0-9a-f-]+\] )?'
rules:
  - pattern: 'Failed authentication attempt for .* from .* from '
    ignore: true
  - pattern: 'Failed authentication attempt (?:for <user> )?from (?P<source>[^ ]*[^ :])(?:: |$)'
    signature: "gitea: Login failed"
    outcome: failure
  - pattern: '(?:router: |Starting |Gitea |Listen: )'
    ignore: true
tests:
  - line: '2026/03/09 10:00:01 ...ers/web/auth/auth.go:206:SignInPost() [I] Failed authentication attempt for ann from 198.51.100.7:4001: user does not exist [uid: 0, name: ann]'
    user: ann
    outcome: failure
  - line: '2026/03/09 10:00:01 ...auth.go:206:SignInPost() [I] Failed authentication attempt for a from 192.0.2.9:1: b from 198.51.100.7:4001: user does not exist'
    events: 0
  - line: '2026/03/09 10:00:01 ...eb/routing/logger.go:102:func1() [I] router: completed GET / for 198.51.100.7:4001, 200 OK'
    events: 0
