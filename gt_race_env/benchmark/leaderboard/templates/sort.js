"use strict";

// Cells with a data-key sort as numbers, and the empty keys of missing figures always go last.
function compare(a, b, direction) {
  if (!("key" in a.dataset)) return direction * a.textContent.localeCompare(b.textContent);
  const missing = (a.dataset.key === "") - (b.dataset.key === "");
  return missing || direction * (a.dataset.key - b.dataset.key);
}

function sortBy(heading) {
  const table = heading.closest("table"), body = table.tBodies[0], column = heading.cellIndex;
  const order = { ascending: "descending", descending: "ascending" }[heading.ariaSort] ?? heading.dataset.order;
  for (const other of heading.parentElement.cells) other.ariaSort = other === heading ? order : null;
  const direction = order === "ascending" ? 1 : -1;
  body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column], direction)));
}

for (const heading of document.querySelectorAll("th[data-order]")) {
  heading.addEventListener("click", () => sortBy(heading));
}
