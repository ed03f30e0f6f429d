# Logons in the Security log: as JSON from evtx_dump or NXLog, and as XML, one event a line, from wevtutil.
- name: windows
  when: [Event.System.EventID|EventID, Event.System.Channel|Channel|Event.System.Computer|Hostname|Computer]
  unless: [RuleTitle, detections]
  export: true
  fields:
    time: [Event.System.TimeCreated.#attributes.SystemTime, Event.System.TimeCreated_attributes.SystemTime, EventTime, TimeCreated, TimeGenerated, "@timestamp"]
    host: [Event.System.Computer, Hostname, Computer]
    source: [Event.EventData.IpAddress, IpAddress]
    user: [Event.EventData.TargetUserName, TargetUserName]
  rules:
    - where: {Event.System.EventID|EventID: 4625|4771}
      signature: "windows: Logon failed"
      outcome: failure
    - where: {Event.System.EventID|EventID: "4624"}
      signature: "windows: Logon"
      outcome: success
  tests:
    - line: '{"Event":{"System":{"EventID":4625,"Computer":"DC01","TimeCreated":{"#attributes":{"SystemTime":"2026-03-09T10:00:01Z"}}},"EventData":{"TargetUserName":"ann","IpAddress":"198.51.100.7"}}}'
      host: DC01
      outcome: failure
    - line: '{"EventTime":"2026-03-09 10:00:01","Hostname":"DC01","EventID":4624,"TargetUserName":"ann","IpAddress":"::ffff:198.51.100.7"}'
      user: ann
      outcome: success
- name: windows-xml
  service: windows
  rules:
    - pattern: '<Event [^>]*><System><Provider [^>]*><EventID>(?:4625|4771)<'
      search: &details
        - ' SystemTime=.(?P<time>[^''"]+)'
        - '<Computer>(?P<host>[^<]*)'
        - '<Data Name=.TargetUserName.>(?P<user>[^<]*)'
        - '<Data Name=.IpAddress.>(?P<source>[^<]*)'
      signature: "windows: Logon failed"
      outcome: failure
    - pattern: '<Event [^>]*><System><Provider [^>]*><EventID>4624<'
      search: *details
      signature: "windows: Logon"
      outcome: success
    - pattern: '<Event xmlns'
      ignore: true
  tests:
    - line: "<Event xmlns='e'><System><Provider Name='p'/><EventID>4625</EventID><TimeCreated SystemTime='2026-03-09T10:00:01.0000000Z'/><Computer>DC01</Computer></System><EventData><Data Name='TargetUserName'>ann</Data><Data Name='IpAddress'>198.51.100.7</Data></EventData></Event>"
      user: ann
      outcome: failure
