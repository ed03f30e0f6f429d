// Draws each chart from the JSON that follows it, and sets data-drawn on the body when all are done.
(async () => {
  const template = JSON.parse(document.getElementById("theme").textContent);
  const touch = matchMedia("(pointer: coarse)").matches;
  const config = {
    displaylogo: false,
    displayModeBar: touch ? false : "hover",
    // Listed one by one, so that no button can send a chart anywhere.
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
    showTips: false,
  };
  // A finger on a chart scrolls the page.
  if (touch) template.layout.dragmode = false;

  const PAPER = 660; // pixels, inside a card on A4 or Letter in portrait
  let printing = false;
  addEventListener("beforeprint", () => (printing = true));
  addEventListener("afterprint", () => (printing = false));

  // A line that would hide an earlier one is dotted, so that both show.
  function uncover(data) {
    const lines = data.filter((trace) => trace.name && trace.line && trace.y?.length);
    const covers = (a, b) => a.yaxis === b.yaxis && a.y.length === b.y.length
      && a.y.every((y, k) => a.x[k] === b.x[k] && Math.abs(y - b.y[k]) <= 0.002 * Math.abs(y));
    lines.forEach((trace, k) => {
      const hidden = lines.slice(0, k).filter((other) => covers(trace, other)).length;
      if (hidden) Object.assign(trace.line, { dash: `3px,${3 + 4 * hidden}px`, width: (trace.line.width ?? 2) + 2 });
    });
  }

  for (const chart of document.querySelectorAll(".chart")) {
    const { data, layout = {} } = JSON.parse(chart.nextElementSibling.textContent);
    const height = layout.height ?? 360;
    uncover(data);
    await Plotly.newPlot(chart, data, { template, ...layout, height }, config);

    // A legend that wraps gets more room, not the plot's. Both steps draw at once, as printing needs.
    const resize = (width) => {
      if (width !== chart.layout.width) Plotly.relayout(chart, { width });
      const legend = Number(chart.querySelector(".legend .bg")?.getAttribute("height") ?? 0);
      const wanted = height + Math.max(0, Math.round(legend) - 30);
      chart.style.height = `${wanted}px`;
      if (wanted !== chart.layout.height) Plotly.relayout(chart, { height: wanted });
    };
    // Follows the window, and a fold that opens.
    const fit = () => !printing && chart.clientWidth && resize(chart.clientWidth);
    addEventListener("beforeprint", () => resize(PAPER));
    addEventListener("afterprint", fit);
    fit();
    new ResizeObserver(() => requestAnimationFrame(fit)).observe(chart);
  }
  document.body.dataset.drawn = "true";
})();
