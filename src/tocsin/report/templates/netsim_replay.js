// Steps through recorded episodes. Users' names reach the page only through textContent.
(() => {
  const $ = (id) => document.getElementById(id);
  const { names, positions, episodes } = JSON.parse($("replay").textContent);
  const slider = $("step");
  const episode = () => episodes[$("defender").selectedIndex];
  const blind = () => $("blind").checked;
  const number = (value) => String(Math.round(value * 100) / 100);
  let timer = null;

  function add(parent, tag, attributes, text) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    if (text !== undefined) element.textContent = text;
    return parent.appendChild(element);
  }

  function drawGraph(frame, attacks) {
    const { edges, hosts, entries, high_values: prized, target } = episode();
    const width = $("graph").clientWidth, height = Math.min(hosts > 60 ? 680 : 470, width * 1.3);
    const scene = $("scene"), unit = Math.min(9, Math.sqrt((width * height) / hosts) / 9);
    $("graph").style.height = `${height}px`;
    scene.replaceChildren();
    const at = positions.map(([x, y]) => [45 + x * (width - 90), 50 + y * (height - 90)]);
    for (const edge of frame.decoys) at.push([0, 1].map((k) => (at[edges[edge][0]][k] + at[edges[edge][1]][k]) / 2));
    const radius = (i) => unit * (1 + frame.vulnerabilities[i]);
    const isolated = new Set(frame.isolated), seen = new Set(frame.seen), held = new Set(frame.compromised);
    const line = ([x1, y1], [x2, y2], kind) => add(scene, "line", { x1, y1, x2, y2, class: kind });
    const link = (i, j) => line(at[i], at[j], isolated.has(i) || isolated.has(j) ? "edge down" : "edge");
    edges.forEach(([i, j], edge) => {
      const decoy = frame.decoys.indexOf(edge);
      if (decoy < 0) link(i, j);
      else for (const end of [i, j]) link(end, hosts + decoy);
    });
    at.forEach(([x, y], i) => {
      const r = radius(i), d = 1.35 * r;
      const state = seen.has(i) ? "seen" : held.has(i) && !blind() ? "hidden" : i >= hosts ? "decoy" : "";
      const kind = `node ${state} ${entries.includes(i) ? "entry" : ""}`;
      const shape = prized.includes(i) || i === target
        ? add(scene, "path", { d: `M${x} ${y - d}l${d} ${d}l${-d} ${d}l${-d} ${-d}z`, class: kind })
        : add(scene, "circle", { cx: x, cy: y, r, class: kind });
      add(shape, "title", {}, `${names[i]}\nvulnerability ${number(frame.vulnerabilities[i])}`);
      if (isolated.has(i)) add(scene, "circle", { cx: x, cy: y, r: r + 4, class: "ring isolated" });
      if (i === frame.node) add(scene, "circle", { cx: x, cy: y, r: r + 8, class: "ring acted" });
      if (i === frame.location && !blind()) add(scene, "circle", { cx: x, cy: y, r: unit / 2.4, class: "location" });
      const label = names[i].length > 18 ? `${names[i].slice(0, 17)}…` : names[i];
      if (hosts <= 60) add(scene, "text", { x, y: y + r + 17 }, label);
    });
    for (const { source, target: i, succeeded } of attacks) {
      const [x, y] = at[i], r = radius(i) + 5;
      const [fromX, fromY] = source === null ? [x - r - 12, y - r - 12] : at[source];
      const far = Math.hypot(x - fromX, y - fromY) || 1, skip = source === null ? 0 : radius(source);
      const along = (distance) => [fromX + ((x - fromX) * distance) / far, fromY + ((y - fromY) * distance) / far];
      // Blue sees that a node was attacked, but only a seen compromise tells it that the attack worked.
      const worked = succeeded && (!blind() || seen.has(i));
      line(along(skip), along(far - r), worked ? "attack" : "attack failed");
    }
  }

  function redStory(frame, attacks) {
    const list = (some) => {
      const all = [...new Set(some.map((attack) => names[attack.target]))];
      return all.slice(0, 5).join(", ") + (all.length > 5 ? ` and ${all.length - 5} more` : "");
    };
    if (blind()) return attacks.length ? `Blue sees attacks on ${list(attacks)}.` : "Blue sees no attack.";
    const how = {
      basic_attack: "by a basic attack", zero_day: "with a zero-day", spread: "by spreading",
      random_infect: "by random infection", natural_spread: "by natural spread",
    };
    const parts = Object.entries(how).flatMap(([kind, phrase]) => {
      const taken = attacks.filter((attack) => attack.kind === kind && attack.succeeded);
      return taken.length ? [`takes ${list(taken)} ${phrase}`] : [];
    });
    const failed = attacks.filter((attack) => !attack.succeeded);
    if (failed.length) parts.push(`fails against ${list(failed)}`);
    if (frame.red === "move") parts.push(frame.location === null ? "has nowhere to move" : `moves, and stands on ${names[frame.location]}`);
    return `Red ${parts.join("; ") || "does nothing"}.`;
  }

  function story(step, frame, attacks) {
    const { frames, outcome } = episode(), last = frames.length - 1;
    if (!step) return `Step 0 of ${last}. Nothing is compromised yet.`;
    const node = names[frame.node];
    const blue = {
      do_nothing: "does nothing", scan: "scans", decoy: `places ${node}`, reduce: `hardens ${node}`,
      restore: `restores ${node}`, make_safe: `makes ${node} safe`, isolate: `isolates ${node}`, reconnect: `reconnects ${node}`,
    }[frame.blue];
    const total = frames.slice(0, step + 1).reduce((sum, each) => sum + each.reward, 0);
    const ending = { won: " Blue wins.", lost: " Blue loses.", unfinished: " The recording stops here." }[outcome];
    const count = blind() ? `${frame.seen.length} seen compromised` : `${frame.compromised.length} compromised`;
    return `Step ${step} of ${last}: ${count}. Reward ${number(frame.reward)}, and ${number(total)} so far.\n`
      + `${redStory(frame, attacks)}\n${blue ? `Blue ${blue}.` : ""}${step === last ? ending : ""}`.trim();
  }

  function drawTimeline(step) {
    const { frames } = episode(), chart = $("timeline");
    const most = Math.max(1, ...frames.map((frame) => frame[blind() ? "seen" : "compromised"].length));
    chart.setAttribute("viewBox", `0 0 ${frames.length} ${most}`);
    chart.replaceChildren();
    for (const [key, fill] of [["compromised", "#f3c34f"], ["seen", "#d55e00"]].slice(blind() ? 1 : 0)) {
      add(chart, "path", { d: `M0 ${most}${frames.map((frame) => `V${most - frame[key].length}h1`).join("")}V${most}z`, fill });
    }
    add(chart, "path", { d: `M${step + 0.5} 0V${most}`, stroke: "currentColor", "stroke-width": 2, "vector-effect": "non-scaling-stroke" });
    $("scale").textContent = `Compromised nodes after each step, from 0 to ${most}. Click to jump.`;
  }

  function show(wanted = Number(slider.value)) {
    const { frames } = episode(), step = Math.max(0, Math.min(wanted, frames.length - 1)), frame = frames[step];
    slider.max = frames.length - 1;
    slider.value = step;
    const attacks = frame.attacks.filter((attack) => attack.detected || !blind());
    drawGraph(frame, attacks);
    drawTimeline(step);
    $("story").textContent = story(step, frame, attacks);
    if (step === frames.length - 1) play(false);
  }

  function play(on) {
    clearInterval(timer);
    timer = on ? setInterval(() => show(Number(slider.value) + 1), 600) : null;
    $("play").textContent = on ? "Pause" : "Play";
    if (on && slider.value === slider.max) show(0);
  }

  const move = (by) => { play(false); show(Number(slider.value) + by); };
  $("play").onclick = () => play(timer === null);
  $("back").onclick = () => move(-1);
  $("forward").onclick = () => move(1);
  slider.oninput = () => move(0);
  $("defender").onchange = $("blind").onchange = window.onresize = () => show();
  $("timeline").onclick = (event) => {
    const box = $("timeline").getBoundingClientRect();
    show(Math.floor(((event.clientX - box.left) / box.width) * episode().frames.length));
  };
  document.onkeydown = (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (by && event.target !== $("defender")) move(by);
    else if (event.key === " " && !event.target.matches("select, #blind")) play(timer === null);
    else return;
    event.preventDefault();
  };
  // Some browsers click the focused button when the space bar comes up.
  document.onkeyup = (event) => { if (event.key === " " && event.target.matches("button")) event.preventDefault(); };
  show(0);
  document.body.dataset.drawn = "true";
})();
