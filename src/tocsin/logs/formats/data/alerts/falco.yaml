when: [rule, priority, output|output_fields]
fields:
  time: time
  signature: rule
  severity: priority
  host: hostname
  user: output_fields.user.name
  tactics: tags[]
tests:
  - line: '{"hostname":"node1","output":"x","priority":"Warning","rule":"Shell","source":"syscall","tags":["T1059","mitre_execution"],"time":"2026-03-09T10:00:01Z","output_fields":{"user.name":"root"}}'
    signature: Shell
    severity: medium
    source: null
    user: root
    tactics: [execution]
