"use strict";

/** Figures sort by value and the rest as text. Cells with neither go last in both directions. */
function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";

  const rows = [...table.tBodies[0].rows].map((row) => ({ row, cell: row.cells[heading.cellIndex] }));
  const hasValues = rows.some(({ cell }) => cell?.dataset.value);
  const key = ({ cell }) => (hasValues ? cell?.dataset.value : cell?.textContent);
  const compare = hasValues ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  rows.sort((a, b) => (key(a) && key(b) ? sign * compare(key(a), key(b)) : !key(a) - !key(b)));
  table.tBodies[0].append(...rows.map(({ row }) => row));
}

function exportCsv() {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([document.getElementById("csv").value], { type: "text/csv" }));
  link.download = "tiebreak.csv";
  link.click();
}

function unfold(hash) {
  const place = document.getElementById(hash.slice(1));
  if (place instanceof HTMLDetailsElement) place.open = true;
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("th")) sortBy(target.closest("th"));
  if (target.id === "export") exportCsv();
  if (target.hash) unfold(target.hash);
});
unfold(location.hash);
