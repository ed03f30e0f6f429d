# PAM's failures, from any program but sshd, whose own format has them. A client may choose `ruser`, which comes
# before the address, and `user`, which follows it: a line with two addresses is not believed.
rules:
  - pattern: 'pam_[a-z]+\([^ ]+:auth\): authentication failure; .*rhost=.*rhost='
    ignore: true
  - pattern: 'pam_[a-z]+\([^ ]+:auth\): authentication failure; logname=[^ ]* uid=[0-9]+ euid=[0-9]+ tty=[^ ]* ruser=.* rhost=(?P<source>[^ ]*)(?: +user=<user>)?'
    signature: "pam: Login failed"
    outcome: failure
tests:
  - line: 'Mar  9 10:00:01 ftp vsftpd: pam_unix(vsftpd:auth): authentication failure; logname= uid=0 euid=0 tty=ftp ruser=ann rhost=198.51.100.7  user=ann'
    user: ann
    outcome: failure
  - line: 'Mar  9 10:00:01 ftp auth: pam_unix(dovecot:auth): authentication failure; logname= uid=0 euid=0 tty=dovecot ruser=a rhost=192.0.2.9 rhost=198.51.100.7'
    events: 0
