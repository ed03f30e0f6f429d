"""SharpHound's collection: its zip, the folder that this unpacks to, or one of its JSON files.

The files list objects and their rights. Edges are drawn as BloodHound draws them, and a few are derived, as it
does after an import: DCSync, delegation, and the two plainest abuses of certificate templates.
"""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import networkx as nx

from tocsin.core.config.documents import parse_json, read_json
from tocsin.core.errors import TocsinError
from tocsin.invest.formats.active_directory import PRIVILEGED, apply_defaults, relative_id
from tocsin.invest.graph import Draft, Edge

Item = dict[str, Any]
Link = tuple[str, str, str]  # source, target, kind

MAX_BYTES = 2**29
_LOCAL_GROUPS = {"544": "AdminTo", "555": "CanRDP", "562": "ExecuteDCOM", "580": "CanPSRemote"}
_LOCAL_LISTS = {
    "LocalAdmins": "AdminTo",
    "RemoteDesktopUsers": "CanRDP",
    "DcomUsers": "ExecuteDCOM",
    "PSRemoteUsers": "CanPSRemote",
}
_INWARD = {"Members": "MemberOf", "AllowedToAct": "AllowedToAct"} | _LOCAL_LISTS
_OUTWARD = {"ChildObjects": "Contains"} | {
    key: key for key in ("AllowedToDelegate", "HasSIDHistory", "DumpSMSAPassword")
}
_ENROLS = ("Enroll", "AutoEnroll", "AllExtendedRights", "GenericAll")


def read_sharphound(path: Path, data: object = None) -> Draft:
    items: list[tuple[str, Item]] = []
    skipped = []
    for name, document in [(path.name, data)] if data is not None else _documents(path):
        meta = document.get("meta") if isinstance(document, Mapping) else None
        if not isinstance(document, Mapping) or not isinstance(meta, Mapping):
            skipped.append(name)
        elif "data" not in document or meta.get("type") == "azure":
            raise TocsinError(
                "found AzureHound's data, or an old format; expected SharpHound's, in version 4 or later",
                place=name,
            )
        else:
            items += [(str(meta.get("type")), item) for item in document["data"] or ()]
    if not items:
        raise TocsinError("found no SharpHound objects; expected JSON files with `meta` and `data`")
    try:
        draft = _draft([(kind, item) for kind, item in items if not item.get("IsDeleted")])
    except (KeyError, TypeError, AttributeError) as error:
        raise TocsinError(
            f"an object is not as SharpHound writes it ({type(error).__name__}: {error})"
        ) from None
    draft.notes += [f"These files are not SharpHound's, and were left out: {', '.join(skipped)}."] * bool(
        skipped
    )
    return draft


def _documents(path: Path) -> Iterator[tuple[str, object]]:
    if path.is_dir():
        yield from ((file.name, read_json(file)) for file in sorted(path.glob("*.json")))
        return
    try:
        with zipfile.ZipFile(path) as archive:
            entries = [
                e
                for e in archive.infolist()
                if e.filename.lower().endswith(".json") and "__MACOSX" not in e.filename
            ]
            if sum(entry.file_size for entry in entries) > MAX_BYTES:
                raise TocsinError(
                    f"the collection is larger than the limit of {MAX_BYTES >> 20} MiB, unpacked"
                )
            if any(entry.flag_bits & 1 for entry in entries):
                raise TocsinError("the zip has a password; unpack it, and name the folder")
            yield from ((e.filename, parse_json(archive.read(e), f"{path}/{e.filename}")) for e in entries)
    except (zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
        raise TocsinError(f"the zip is cut short or damaged ({error})") from None


def _draft(items: list[tuple[str, Item]]) -> Draft:
    links = [link for _, item in items for link in _stated(item)]
    links += [link for kind, item in items for link in _derived(kind, item)]
    members = nx.DiGraph((group, member) for member, group, kind in links if kind.endswith("MemberOf"))
    links += [*_replication(links, members), *_certificates(items)]
    draft = Draft(
        labels={
            item["ObjectIdentifier"]: _own(item).get("name") or item["ObjectIdentifier"] for _, item in items
        }
    )
    implicit = {link[:2] for link in links if link[2] == "ImplicitMemberOf"}
    draft.edges = [
        Edge(source, target, kind=kind)
        for source, target, kind in dict.fromkeys(links)
        if source and target and source != target and (kind != "MemberOf" or (source, target) not in implicit)
    ]
    apply_defaults(draft)
    for group in [
        each for each in draft.losses if each not in draft.labels
    ]:  # of a domain that was not collected
        draft.labels[group] = (
            f"{PRIVILEGED[relative_id(group)]}@{group.rpartition('-')[0].removesuffix('-S-1-5-32')}"
        )
    rulers = {each for group in draft.losses for each in _within(members, group)}
    users = [
        item["ObjectIdentifier"] for kind, item in items if kind == "users" and _own(item).get("enabled")
    ]
    everyone = [node for node in draft.names().labels if relative_id(node) == "513"]
    draft.sources = everyone + [user for user in users if user not in rulers]
    draft.start = "at any enabled user who is in no privileged group"
    return draft


def _own(item: Item) -> Item:
    return item.get("Properties") or {}


def _listed(value: Any) -> list[Item]:
    """A list, or the result of a collection that may have failed."""
    return (value.get("Results") or value.get("Data") if isinstance(value, dict) else value) or []


def _ids(value: Any) -> list[str]:
    return [each["ObjectIdentifier"] for each in _listed(value)]


def _stated(item: Item) -> Iterator[Link]:
    node, changes = item["ObjectIdentifier"], item.get("GPOChanges") or {}
    for ace in _listed(item.get("Aces")) + _listed((item.get("CARegistryData") or {}).get("CASecurity")):
        yield ace["PrincipalSID"], node, ace["RightName"]
    yield from ((other, node, kind) for key, kind in _INWARD.items() for other in _ids(item.get(key)))
    yield from ((node, other, kind) for key, kind in _OUTWARD.items() for other in _ids(item.get(key)))
    if parent := item.get("ContainedBy"):
        yield parent["ObjectIdentifier"], node, "Contains"
    if group := item.get("PrimaryGroupSID"):
        yield node, group, "ImplicitMemberOf" if relative_id(group) in ("513", "515", "516") else "MemberOf"
    for key in ("Sessions", "PrivilegedSessions", "RegistrySessions"):
        yield from ((each["ComputerSID"], each["UserSID"], "HasSession") for each in _listed(item.get(key)))
    for group in _listed(item.get("LocalGroups")):
        kind = _LOCAL_GROUPS.get(group["ObjectIdentifier"].rpartition("-")[2], "MemberOfLocalGroup")
        yield from ((member, node, kind) for member in _ids(group))
    for right in _listed(item.get("UserRights")):
        yield from ((holder, node, "RemoteInteractiveLogonRight") for holder in _ids(right))
    yield from ((node, each["ComputerSID"], each["Service"]) for each in _listed(item.get("SPNTargets")))
    yield from ((each["GUID"].upper(), node, "GPLink") for each in _listed(item.get("Links")))
    for computer in _ids(changes.get("AffectedComputers")):
        yield from (
            (other, computer, kind) for key, kind in _LOCAL_LISTS.items() for other in _ids(changes.get(key))
        )
    for trust in _listed(item.get("Trusts")):
        inside = trust.get("TrustType") in ("ParentChild", "CrossLink", "TreeRoot", 0, 1)
        kind, other = "SameForestTrust" if inside else "CrossForestTrust", trust["TargetDomainSid"]
        if trust.get("TrustDirection") in ("Inbound", "Bidirectional", 1, 3):
            yield node, other, kind
        if trust.get("TrustDirection") in ("Outbound", "Bidirectional", 2, 3):
            yield other, node, kind


def _derived(kind: str, item: Item) -> Iterator[Link]:
    node, own = item["ObjectIdentifier"], _own(item)
    domain, name = own.get("domainsid"), own.get("domain")
    if kind == "domains" and name:
        yield from ((f"{node}-{group}", f"{name}-S-1-5-11", "ImplicitMemberOf") for group in ("513", "515"))
        yield f"{name}-S-1-5-11", f"{name}-S-1-1-0", "ImplicitMemberOf"
    if kind not in ("users", "computers") or not domain or own.get("enabled") is False:
        return
    if item.get("IsDC") or relative_id(item.get("PrimaryGroupSID") or "") == "516":
        yield node, domain, "DCFor"
    elif own.get("unconstraineddelegation"):
        yield node, domain, "CoerceToTGT"
    # A managed account's password is too long to crack, and its name ends in a dollar.
    if kind == "users" and not str(own.get("name")).partition("@")[0].endswith("$"):
        roasts = (("hasspn", "Kerberoast"), ("dontreqpreauth", "ASREPRoast"))
        yield from ((f"{domain}-513", node, roast) for key, roast in roasts if own.get(key))


def _within(members: "nx.DiGraph[str]", group: str) -> set[str]:
    return {group, *(nx.descendants(members, group) if group in members else ())}


def _replication(links: list[Link], members: "nx.DiGraph[str]") -> Iterator[Link]:
    """DCSync takes two rights on a domain, which may come through different groups."""
    holders: dict[tuple[str, str], set[str]] = {}
    for source, domain, kind in links:
        if kind in ("GetChanges", "GetChangesAll"):
            holders.setdefault((domain, kind), set()).update(_within(members, source))
    for domain in dict.fromkeys(domain for domain, _ in holders):
        both = holders.get((domain, "GetChanges"), set()) & holders.get((domain, "GetChangesAll"), set())
        stated = {source for source, target, kind in links if target == domain and kind == "GetChangesAll"}
        for holder in sorted(both):
            if holder in stated or both.isdisjoint(members.predecessors(holder)):
                yield holder, domain, "DCSync"


def _certificates(items: list[tuple[str, Item]]) -> Iterator[Link]:
    """Who controls a published template (ESC4), or may enrol in one under any name (ESC1), can be anyone."""
    published = {template for _, item in items for template in _ids(item.get("EnabledCertTemplates"))}
    domains = [item["ObjectIdentifier"] for kind, item in items if kind == "domains"]
    for _, item in items:
        if (template := item["ObjectIdentifier"]) in published:
            own = _own(item)
            unchecked = not own.get("requiresmanagerapproval") and not own.get("authorizedsignatures")
            any_name = unchecked and own.get("enrolleesuppliessubject") and own.get("authenticationenabled")
            enrollers = [
                ace["PrincipalSID"] for ace in _listed(item.get("Aces")) if ace["RightName"] in _ENROLS
            ]
            for domain in domains:
                yield template, domain, "ADCSESC4"
                yield from ((each, domain, "ADCSESC1") for each in enrollers if any_name)
