# MySQL and MariaDB. The user name comes first, so the address is read from the very end.
program: mysqld|mariadbd
prefix: '(?P<time>[0-9]{4}-[0-9-]{5}[T ] ?[0-9:.]+(?:Z|[-+][0-9:]{5})?) +(?:[0-9a-f]+ )?\[[A-Za-z]+\] (?:\[MY-[0-9]+\] \[[A-Za-z]+\] )?'
rules:
  - pattern: 'Access denied for user ''<user>''@''(?P<source>[^'' ]+)''(?: \(using password: (?:YES|NO)\))?$'
    signature: "mysql: Login failed"
    outcome: failure
  - pattern: '(?:InnoDB|Starting MariaDB|/usr/sbin/m[ya])'
    ignore: true
tests:
  - line: "2026-03-09T10:00:01.000000Z 12 [Note] [MY-010926] [Server] Access denied for user 'a'@'192.0.2.9'@'198.51.100.7' (using password: YES)"
    outcome: failure
  - line: "2026-03-09 10:00:01 5 [Warning] Access denied for user 'root'@'198.51.100.7' (using password: NO)"
    user: root
  - line: "2026-03-09 10:00:01 0 [Note] InnoDB: Using Linux native AIO"
    events: 0
