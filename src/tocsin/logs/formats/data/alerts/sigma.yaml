# Hits of Sigma rules on Windows event logs.
- name: hayabusa
  service: sigma
  when: [Timestamp|datetime, RuleTitle]
  export: true
  fields:
    time: [Timestamp, datetime]
    signature: RuleTitle
    severity: Level
    host: Computer
    rule_id: RuleID
    tactics: MitreTactics[]
  tests:
    - line: '{"Timestamp":"2026-03-09 10:00:01.000 +00:00","RuleTitle":"Mimikatz","Level":"med","Computer":"DC01","MitreTactics":["CredAccess"]}'
      severity: medium
      source: null
      tactics: [credential-access]
- name: chainsaw
  service: sigma
  when: [timestamp, detections|document.kind|document.data.Event.System.Computer]
  export: true
  fields:
    time: timestamp
    signature: [name, detections]
    severity: level
    host: [document.data.Event.System.Computer, Computer]
    user: document.data.Event.EventData.TargetUserName
    source: document.data.Event.EventData.IpAddress
    rule_id: id
    tactics: tags[]
  tests:
    - line: '{"group":"Sigma","document":{"kind":"evtx","data":{"Event":{"System":{"Computer":"DC01"}}}},"name":"Mimikatz","timestamp":"2026-03-09T10:00:01+00:00","level":"high","source":"sigma","tags":["attack.credential_access"]}'
      host: DC01
      source: null
      tactics: [credential-access]
