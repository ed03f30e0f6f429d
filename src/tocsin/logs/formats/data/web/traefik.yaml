# ClientAddr is the peer. ClientHost may come from a forwarded-for header.
service: web
requests: true
when: [ClientAddr|ClientHost, DownstreamStatus]
fields:
  time: [time, StartUTC]
  source: [ClientAddr, ClientHost]
  host: RequestHost
  user: ClientUsername
  method: RequestMethod
  path: RequestPath
  status: DownstreamStatus
  referrer: request_Referer
  user_agent: request_User-Agent
  forwarded_for: [request_X-Forwarded-For, ClientHost]
rules:
  - where: {DownstreamStatus: "[0-9]+"}
tests:
  - line: '{"ClientAddr":"198.51.100.7:4444","ClientHost":"192.0.2.9","ClientUsername":"-","DownstreamStatus":404,"RequestMethod":"GET","RequestPath":"/.env","time":"2026-03-09T10:00:01Z"}'
    path: /.env
    user: null
    forwarded_for: 192.0.2.9
