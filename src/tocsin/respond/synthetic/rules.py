"""The invented rules that fire in the synthetic fortnight. Each group is a range of positions in `ALL`."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class SyntheticRule:
    text: str
    category: str
    severity: int  # as in Suricata, 1 is worst
    port: int
    inbound: bool
    tactic: str = ""


# The first word of a rule's text gives its category, severity, port, direction and tactic.
_FAMILIES: dict[str, tuple[Any, ...]] = {
    "STREAM": ("Generic Protocol Command Decode", 3, 443, False),
    "POLICY": ("Potential Corporate Privacy Violation", 2, 443, False),
    "INFO": ("Misc activity", 3, 80, False),
    "SCAN": ("Attempted Information Leak", 2, 80, True),
    "HTTP": ("Potentially Bad Traffic", 3, 80, True),
    "WEB": ("Web Application Attack", 1, 80, True),
    "AUDIT": ("Not Suspicious Traffic", 3, 22, True),
    "DROPPER": ("A Network Trojan was detected", 1, 80, True, "Initial_Access"),
    "BEACON": ("A Network Trojan was detected", 1, 443, True, "Command_And_Control"),
    "SURVEY": ("Attempted Information Leak", 2, 445, True, "Discovery"),
    "REMOTE": ("Attempted Administrator Privilege Gain", 1, 445, True, "Lateral_Movement"),
}

_NOISY = """
STREAM Segment sent again after its acknowledgement
HTTP Request for a page that does not exist
STREAM TLS record of an unexpected type
INFO Software update check
SCAN Probe of a closed port
POLICY Cloud storage client
STREAM Reset outside the window
HTTP Reply does not match a request
INFO Lookup of a link shortener
SCAN Crawler ignores robots.txt
"""
_RARE = """
INFO Executable downloaded
HTTP Host header is an address
POLICY Password sent without encryption
SCAN Survey of the whole internet
INFO Self-signed certificate
HTTP Request without a user agent
POLICY Outdated browser
WEB Request for a backup file
INFO Lookup of a newly registered domain
SCAN Search for a blog's login page
POLICY Remote desktop tool
HTTP Header folded over two lines
STREAM Handshake repeated with another sequence number
WEB Request for an environment file
INFO Archive with a password
SCAN Open proxy test
POLICY DNS over HTTPS
HTTP Chunk length is not a number
INFO Script interpreter as user agent
WEB Router exploit sent to a web server
POLICY Personal VPN client
SCAN OPTIONS sweep
STREAM Overlapping segments differ
HTTP Very long cookie
INFO Document with macros downloaded
WEB Request for a version control folder
POLICY Paste site visited
SCAN Search for a database console
INFO Lookup of a dynamic DNS name
HTTP Path is encoded twice
POLICY File sharing between peers
WEB Quote mark in a numeric parameter
INFO Expired certificate
SCAN Server status page requested
STREAM Data after the connection closed
HTTP Unknown request method
POLICY Game client
WEB Script tag in a search field
INFO Check of the public address
SCAN Listing of a directory
POLICY Tunnelling service
HTTP Two content lengths
INFO Installer from a bare address
WEB Default password tried
POLICY Obsolete TLS version
SCAN Cipher suites enumerated
INFO Disk image downloaded
HTTP Null byte in a path
"""
_LOGIN = """
AUDIT SSH session from the management network
AUDIT Key accepted for a privileged account
AUDIT Terminal allocated
AUDIT Agent forwarding requested
AUDIT Privileges raised
AUDIT Service configuration read
AUDIT Package index refreshed
AUDIT File copied over SFTP
"""
_BACKUP = """
AUDIT Bulk transfer between servers
AUDIT Snapshot mounted
"""
_HOSTILE = """
SCAN Service versions probed
SCAN Directory names guessed from a word list
SCAN Plugins enumerated
SCAN User names enumerated
SCAN Vulnerability scanner's user agent
WEB Path climbs out of the web root
WEB UNION SELECT in a parameter
WEB Timed SQL injection
WEB Template expression in a parameter
WEB Shell command in a parameter
WEB Serialised object in a cookie
WEB Script uploaded as an image
WEB Command sent to an uploaded script
WEB Password file in a reply
WEB Database credentials in a reply
WEB Output of a system command in a reply
WEB Reverse shell requested
WEB Administrator account created
WEB Database dump in a reply
WEB Log file truncated
"""

_FOOTHOLD = """
DROPPER Document that fetches a program
DROPPER Program sent as an image
BEACON Tasking sent to an implant
"""

_MOVEMENT = """
SURVEY Shares listed
REMOTE Program copied to an administrative share
REMOTE Service created from another host
"""

ALL: list[SyntheticRule] = []


def _group(texts: str) -> range:
    first = len(ALL)
    ALL.extend(SyntheticRule(text, *_FAMILIES[text.split()[0]]) for text in texts.strip().splitlines())
    return range(first, len(ALL))


# The first two run from the most frequent rule to the least.
NOISY, RARE, LOGIN, BACKUP, HOSTILE = map(_group, (_NOISY, _RARE, _LOGIN, _BACKUP, _HOSTILE))
FOOTHOLD, MOVEMENT = map(_group, (_FOOTHOLD, _MOVEMENT))
