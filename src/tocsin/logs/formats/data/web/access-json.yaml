# JSON formats that people write for nginx and Apache, by the usual names of their fields.
service: web
requests: true
when:
  - remote_addr|remoteIP|remote_ip|client_ip|remote_host
  - status|status_code|response_status
  - request|request_uri|uri|url|path
unless: [signature]
fields:
  time: [time_iso8601, "@timestamp", timestamp, time, time_local, msec]
  source: [remote_addr, remoteIP, remote_ip, client_ip, remote_host]
  user: [remote_user, user]
  method: [request_method, method]
  path: [request_uri, uri, url, path]
  request: request
  status: [status, status_code, response_status]
  referrer: [http_referer, http_referrer, referer]
  user_agent: [http_user_agent, userAgent]
  forwarded_for: [http_x_forwarded_for, x_forwarded_for]
tests:
  - line: '{"time_local":"09/Mar/2026:10:00:01 +0000","remote_addr":"198.51.100.7","remote_user":"","request":"GET /.env HTTP/1.1","status":"404"}'
    method: GET
    path: /.env
    user: null
  - line: '{"time":"2026-03-09T10:00:01Z","remoteIP":"198.51.100.7","request":"/.env","method":"GET","status":404}'
    signature: GET 4xx
    path: /.env
