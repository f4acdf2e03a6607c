const add = (parent, tag, textContent = "") =>
  parent.appendChild(Object.assign(document.createElement(tag), { textContent }));

// A longer table starts folded.
const MOST_OPEN_ROWS = 30;

document.getElementById("summary").textContent = data.summary;
for (const failure of data.failures) add(document.getElementById("failures"), "p", failure);
document.querySelectorAll("section").forEach((section, index) => {
  const target = data.targets[index];
  section.querySelector("h2").textContent = target.name;
  for (const { title, rows } of target.tables.filter((table) => table.rows.length > 1)) {
    const details = add(section, "details");
    details.open = rows.length <= MOST_OPEN_ROWS;
    add(details, "summary", title);
    const table = add(details, "table");
    rows.forEach((cells, number) => {
      const row = add(table, "tr");
      for (const cell of cells) add(row, number ? "td" : "th", cell);
    });
  }
});
