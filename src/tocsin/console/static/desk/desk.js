// Signs in, and starts the page that the token's holder needs.
import { call, el, fault, setToken, signIn, takeToken } from "../common.js";
import { label } from "./label.js";
import { lead } from "./lead.js";

const INVITATION = "Open the link that your lead gave you, or paste your token.";

function signOut() {
  setToken(null);
  location.reload();
}

async function start() {
  if (!takeToken()) return signIn(INVITATION);
  try {
    const me = await call("api/me");
    document.title = `${me.title} · Tocsin`;
    document.getElementById("title").textContent = me.title;
    document.getElementById("who").append(me.name, el("button", { className: "quiet", onclick: signOut }, "Sign out"));
    await (me.lead ? lead : label)(me);
  } catch (error) {
    fault(error);
    if (error.status === 401) signIn(INVITATION);
  }
}

addEventListener("hashchange", () => location.reload());
start();
