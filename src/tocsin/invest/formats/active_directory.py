"""What BloodHound's kinds of edge are worth to an attacker, and which groups rule a domain.

The chances are our own judgement, by how much must go right once the attacker holds the edge's source.
"""

import re

from tocsin.invest.graph import Draft, Kind

_BY_KIND = {
    # How a directory is built, which no spending changes.
    Kind(1.0, 0.0): "Contains GPLink DCFor ImplicitMemberOf PropagatesACEsTo",
    # Rights that are held at once.
    Kind(1.0, 1.0): "MemberOf HasSIDHistory",
    # One well-known command.
    Kind(0.9, 1.0): """AdminTo GenericAll AddMember AddSelf AllExtendedRights ForceChangePassword DCSync
        ReadLAPSPassword ReadGMSAPassword SyncLAPSPassword DumpSMSAPassword ADCSESC1""",
    # A change to the directory, and then an attack.
    Kind(
        0.7, 1.0
    ): """Owns WriteOwner WriteDacl GenericWrite AddKeyCredentialLink AddAllowedToAct AllowedToAct
        AllowedToDelegate WriteAccountRestrictions WriteGPLink SameForestTrust SpoofSIDHistory ADCSESC4""",
    # A credential must be there to steal, or a second flaw to exploit.
    Kind(0.5, 1.0): "HasSession CoerceToTGT SQLAdmin ManageCA ManageCertificates",
    Kind(0.3, 1.0): "CanRDP CanPSRemote ExecuteDCOM",
    # A password must be cracked.
    Kind(0.2, 1.0): "Kerberoast ASREPRoast WriteSPN",
    # No attack by itself.
    Kind(0.0, 1.0): """GetChanges GetChangesAll GetChangesInFilteredSet Enroll AutoEnroll CrossForestTrust
        MemberOfLocalGroup RemoteInteractiveLogonRight WritePKIEnrollmentFlag WritePKINameFlag OwnsRaw WriteOwnerRaw""",
}
KINDS = {name: kind for kind, names in _BY_KIND.items() for name in names.split()}
# By the last part of the SID, since the names differ with the language.
PRIVILEGED = {
    "512": "DOMAIN ADMINS", "519": "ENTERPRISE ADMINS", "544": "ADMINISTRATORS", "516": "DOMAIN CONTROLLERS",
    "518": "SCHEMA ADMINS", "526": "KEY ADMINS", "527": "ENTERPRISE KEY ADMINS", "548": "ACCOUNT OPERATORS",
    "549": "SERVER OPERATORS", "550": "PRINT OPERATORS", "551": "BACKUP OPERATORS",
}  # fmt: skip


def relative_id(sid: str) -> str:
    """The last part of a domain's or a built-in SID, or nothing.

    >>> relative_id("S-1-5-21-1-2-3-512"), relative_id("LAB.LOCAL-S-1-5-32-544"), relative_id("host-512")
    ('512', '544', '')
    """
    found = re.search(r"S-1-5-(?:21(?:-\d+){3}|32)-(\d+)$", sid)
    return found[1] if found else ""


def apply_defaults(draft: Draft) -> Draft:
    """Give the kinds of edge their chances, and make the privileged groups the goals."""
    present = dict.fromkeys(edge.kind for edge in draft.edges)
    draft.kinds = {name: KINDS[name] for name in present if name in KINDS}
    draft.losses = {node: 1.0 for node in draft.names().labels if relative_id(node) in PRIVILEGED}
    if draft.kinds and (others := [name for name in present if name not in KINDS]):
        draft.notes.append(
            f"These kinds of edge have no default, so they count as certain: {', '.join(others)}."
        )
    return draft
