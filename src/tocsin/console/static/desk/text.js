// An item's text, in the order in which it was written.
import { el } from "../common.js";

const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;

// By most words, not by the first letter: a Persian sentence may well open with a domain name.
function direction(line) {
  const words = line.split(/\s+/).filter((word) => /\p{L}/u.test(word));
  const leftward = words.filter((word) => RIGHT_TO_LEFT.test(word)).length;
  return leftward && 2 * leftward >= words.length ? "rtl" : "ltr";
}

export const lines = (text) => text.split(/\r?\n/).map((line) => el("div", { className: "line", dir: direction(line) }, line));
