# A first packet over UDP proves no address, so those that fail before the TLS handshake are spoofable.
program: openvpn|ovpn-[^ ]+
prefix: '<time> (?:us=[0-9]+ )?'
rules:
  - pattern: '(?:(?P<user>[^ /]+)/)?(?:(?:udp|tcp)[46]?(?:-server)?:)?(?:\[AF_INET6?\])?(?P<source>[^ /]+) (?:TLS Auth Error: Auth Username/Password verification failed|VERIFY ERROR: )'
    signature: "openvpn: Login failed"
    outcome: failure
  - pattern: '(?:[^ /]+/)?(?:(?:udp|tcp)[46]?(?:-server)?:)?(?:\[AF_INET6?\])?(?P<source>[^ /]+) TLS: Username/Password authentication succeeded for username ''<user>'''
    signature: "openvpn: Login"
    outcome: success
  - pattern: '(?P<source>[0-9A-Fa-f.:]+) TLS Error: TLS handshake failed|TLS Error: (?:cannot locate HMAC in incoming packet|incoming packet authentication failed) from \[AF_INET6?\]'
    search: ['\[AF_INET6?\](?P<source>[^ ]+)']
    signature: "openvpn: Handshake failed"
    spoofable: true
  - pattern: 'OpenVPN [0-9]'
    ignore: true
tests:
  - line: '2026-03-09 10:00:01 198.51.100.7:4001 TLS Auth Error: Auth Username/Password verification failed for peer'
    outcome: failure
    spoofable: false
  - line: 'Mar  9 10:00:01 vpn ovpn-server[7]: 198.51.100.7:4001 TLS: Username/Password authentication succeeded for username ''ann'' '
    user: ann
    outcome: success
  - line: 'Mon Mar  9 10:00:01 2026 TLS Error: cannot locate HMAC in incoming packet from [AF_INET]198.51.100.7:4001'
    spoofable: true
  - line: '2026-03-09 10:00:01 OpenVPN 2.6.3 x86_64-pc-linux-gnu'
    events: 0
