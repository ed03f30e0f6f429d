// Signs in, and starts the page that the token's holder needs.
import { call, el, fault, request, setToken, signIn, takeToken } from "../common.js";
import { label } from "./label.js";
import { lead } from "./lead.js";

const INVITATION = "Open the link that your lead gave you, or paste your token.";

async function signOut() {
  // If the server is away, the lease runs out by itself.
  const released = request("api/release", {}).catch(() => {});
  await Promise.race([released, new Promise((resolve) => setTimeout(resolve, 2000))]);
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

// The second click of a double-click would land on the next item's button, unseen.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("button") && event.stopPropagation(), true);
addEventListener("hashchange", () => location.reload());
start();
