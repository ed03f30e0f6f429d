# Its log opens with other messages than requests, so it is told by the fields that they all have.
service: web
requests: true
when: [level, ts, msg]
unless: [signature, src_ip, source_ip, src, source]
fields:
  time: ts
  source: [request.client_ip, request.remote_ip, request.remote_addr]
  host: request.host
  user: user_id
  method: request.method
  path: request.uri
  status: status
  referrer: request.headers.Referer[]
  user_agent: request.headers.User-Agent[]
  forwarded_for: request.headers.X-Forwarded-For[]
rules:
  - where: {msg: handled request|NOP}
tests:
  - line: '{"level":"info","ts":1773050401,"msg":"handled request","request":{"remote_ip":"198.51.100.7","method":"GET","uri":"/.env","headers":{"User-Agent":["curl/8"]}},"user_id":"","status":404}'
    path: /.env
    status: 404
    user_agent: curl/8
  - line: '{"level":"info","ts":1773050401,"msg":"serving initial configuration"}'
    events: 0
