// What an analyst can change. Muting and unblocking ask first, and name what they will do.
import { call, el, fault } from "../common.js";
import { choice } from "./dom.js";
import { release } from "./listing.js";
import { redraw } from "./place.js";

// Gives whether it worked.
export async function act(what, body) {
  fault(null);
  const worked = await call(`api/watcher/${what}`, body).then(() => true, fault);
  redraw();
  return worked;
}

function ask(title, content, verb, confirmed) {
  const cancel = el("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const onsubmit = (event) => {
    event.preventDefault();
    dialog.close();
    confirmed(event.target.elements).then(() => (release(), redraw()));
  };
  const form = el("form", { onsubmit }, el("h2", {}, title), content, el("div", { className: "row" }, cancel, el("button", { className: "primary" }, verb)));
  const dialog = el("dialog", { ariaLabel: title, onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}

export function unblockButton(path, address, text = "Unblock") {
  const warning = el("p", {}, `${address} can connect again at once. New evidence can block it again.`);
  return el("button", { key: address, onclick: () => ask(`Unblock ${address}?`, warning, "Unblock", () => act("unblock", { path, address })) }, text);
}

// The narrowest mute comes first, as a wide one can hide a later attack.
export function mute(path, { signature, host, user }) {
  const scopes = [
    host && [{ host }, `Only on ${host}`],
    user && [{ user }, `Only for ${user}`],
    [{}, "Everywhere"],
  ].filter(Boolean);
  const lengths = [["1d", "A day"], ["7d", "A week"], ["30d", "30 days"], ["", "Until it is withdrawn"]];
  const content = [
    el("p", { className: "quoted" }, signature),
    el("label", {}, "Where", choice({ name: "scope" }, scopes.map(([, text], k) => [k, text]), 0)),
    el("label", {}, "For how long", choice({ name: "lasts" }, lengths, "7d")),
    el("p", { className: "soft" }, "Its alerts will not count, even in a real attack. Incidents and blocks that exist stay."),
  ];
  ask("Mute this rule", content, "Mute", ({ scope, lasts }) => act("mute", { path, signature, ...scopes[scope.value][0], length: lasts.value || null }));
}

// `mark` is "true", "false" or neither. `send` gets true, false or null.
export function markButtons(mark, send, texts = ["True", "False", "Clear"], pressed = mark) {
  return [
    [true, false].map((value, k) => el("button", { ariaPressed: String(pressed === String(value)), onclick: () => send(value) }, texts[k])),
    el("button", { className: "quiet", disabled: mark !== "true" && mark !== "false", onclick: () => send(null) }, texts[2]),
  ];
}
