// Highlight one optimizer in every table and figure: pick it, or click its row or line.
const menu = document.getElementById("highlight");
const rules = document.head.appendChild(document.createElement("style"));

function highlight(series) {
  menu.value = series;
  const chosen = `[data-series="${series}"]`;
  rules.textContent = series && `
    svg [data-series]:not(${chosen}) { opacity: 0.22; }
    svg ${chosen} > path[style*="fill: none"] { stroke: #c2185b !important; stroke-width: 2.6px !important; }
    tr${chosen} { background: #fde7f0 !important; }`;
}

menu.addEventListener("change", () => highlight(menu.value));
document.addEventListener("click", (event) => {
  const series = event.target.closest("[data-series]")?.dataset.series;
  if (series && !String(getSelection())) highlight(series === menu.value ? "" : series);
});
addEventListener("beforeprint", () => {
  for (const part of document.querySelectorAll("details")) part.open = true;
});
