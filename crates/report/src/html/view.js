// Drawing the page from its state, and the controls that change that state.

const $ = (selector) => document.querySelector(selector);
const cut = (text, title) => element("span", { className: "cut", title }, text);
let view;

function change(changes) {
  const state = { ...view.state, ...changes };
  history.replaceState(null, "", addressOf(state));
  render(state);
}

// Changes filters. A chosen finding that they leave out gives way to the first that they let through.
function filter(changes) {
  const named = byId.get(view.state.id);
  const id = named && filterOf({ ...view.state, ...changes })(named) ? named.id : "";
  $("#list").scrollTop = 0;
  change({ ...changes, id, pages: DEFAULTS.pages });
}

// Opens or shuts the group that the row of `finding` stands for, and chooses that row.
function setOpen(finding, isOpen) {
  const others = listOf(view.state.open).filter((id) => id !== finding.group);
  change({ id: finding.id, open: [...others, ...(isOpen ? [finding.group] : [])].join() });
}

function groupCell({ finding, members, isOpen, isMember }) {
  const onclick = (event) => {
    event.stopPropagation();
    setOpen(finding, !isOpen);
  };
  if (!members.length) return isMember && faint("↳");
  const title = `${isOpen ? "Hide" : "List"} the other findings of this group`;
  return element("button", { onclick, title, tabIndex: -1, ariaExpanded: isOpen }, `${isOpen ? "−" : "+"}${members.length}`);
}

const COLUMNS = [
  { key: "rank", name: "Group", cell: groupCell },
  { key: "verdict", name: "Verdict", cell: (row) => [verdictOf(row.verdict), element("div", {}, faint(row.finding.mark))] },
  { key: "kind", name: "Kind", cell: ({ finding }) => finding.kind },
  {
    key: "place",
    name: "Place",
    cell: ({ finding }) => element("div", {}, cut(finding.name, finding.place), element("span", {}, `:${finding.line}`)),
  },
  { key: "function", name: "Function", cell: ({ finding }) => element("div", {}, cut(subject(finding), subject(finding))) },
  { key: "found", name: "Found", cell: ({ finding }) => `${finding.seconds.toFixed(1)} s` },
];

// Fills the menu for `member`. Its counts follow all the other filters.
function renderMenu(member, everything) {
  const others = { ...view.state, [member]: "" };
  const [shown, all] = [tally(others, member), tally({ ...others, hide: "" }, member)];
  const option = (value) => {
    const [count, folded] = [shown.get(value) ?? 0, (all.get(value) ?? 0) - (shown.get(value) ?? 0)];
    return element("option", { value }, `${value} (${count}${folded ? `, and ${folded} folded` : ""})`);
  };
  const values = [...new Set([...all.keys(), view.state[member]])].filter(Boolean).sort();
  $(`#${member}`).replaceChildren(element("option", { value: "" }, everything), ...values.map(option));
  $(`#${member}`).value = view.state[member];
}

function renderControls() {
  const { state } = view;
  if ($("#search").value !== state.q) $("#search").value = state.q;
  renderMenu("kind", "All kinds");
  renderMenu("file", "All files");
  const counts = tally({ ...state, hide: "" }, "box");
  for (const box of document.querySelectorAll("#boxes input")) {
    box.checked = !listOf(state.hide).includes(box.name);
    box.nextElementSibling.textContent = counts.get(box.name) ?? 0;
  }
  $("#clear").disabled = Object.keys(NO_FILTERS).every((key) => state[key] === NO_FILTERS[key]);
  for (const { key, header } of COLUMNS) {
    header.ariaSort = key !== state.sort ? "none" : state.reverse ? "descending" : "ascending";
  }
}

function renderList() {
  const { rows, pages, chosen, matching, folded, groups } = view;
  const row = (each) => {
    const cells = COLUMNS.map(({ key, cell }) => element("td", { className: `${key}-cell` }, cell(each)));
    const onclick = () => change({ id: each.finding.id });
    return element("tr", { onclick, ariaCurrent: each.finding === chosen }, cells);
  };
  const listed = rows.slice(0, pages * PAGE);
  const hadFocus = $("#list").contains(document.activeElement);
  $("tbody").replaceChildren(...listed.map(row));
  if (hadFocus && document.activeElement === document.body) $("#list").focus();
  $("#count").textContent = [
    `${matching} of ${data.findings.length} match${groups === null ? "" : `, in ${counted(groups, "group")}`}`,
    folded > 0 && `${folded} more ${folded === 1 ? "is" : "are"} folded`,
    listed.length < rows.length && `the first ${listed.length} rows are listed`,
  ].filter(Boolean).join("; ");
  $("#more").hidden = listed.length === rows.length;
  $("#unfold").hidden = folded === 0;
}

function render(state) {
  const before = view;
  view = derive(state);
  renderControls();
  renderList();
  const missing = state.id && element("p", { className: "warning" }, `This report has no finding with the id ${state.id}.`);
  $("#detail").replaceChildren(view.chosen ? detailOf(view.chosen, view.state) : missing);
  // One who has asked for more rows is looking at the end of the list.
  const wantsMore = before && Number(state.pages) > Number(before.state.pages) && view.chosen === before.chosen;
  if (!wantsMore) $("tbody [aria-current=true]")?.scrollIntoView({ block: "nearest" });
}

function onKey(event) {
  const { rows, at } = view;
  const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: rows.length - 1 }[event.key];
  const head = rows.findLast((row, index) => index <= at && !row.isMember);
  const isOnHead = head === rows[at];
  // Enter on a heading's button sorts.
  const opens = { Enter: event.target === $("#list") && isOnHead ? !head?.isOpen : undefined, ArrowRight: isOnHead || undefined, ArrowLeft: false }[event.key];
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (rows[to]) change({ id: rows[to].finding.id });
  else if (opens !== undefined && head?.members.length) setOpen(head.finding, opens);
  else return;
  event.preventDefault();
}

$("#summary").textContent = data.summary;
$("#summary").after(...data.warnings.map((text) => element("p", { className: "warning" }, `Warning: ${text}`)));
for (const name of BOXES) {
  const onchange = () => filter({ hide: toggled(view.state.hide, name) });
  const box = element("input", { type: "checkbox", name, autocomplete: "off", onchange });
  $("#boxes").append(element("label", {}, box, ` ${name} `, faint("")));
}
for (const column of COLUMNS) {
  const onclick = () => change({ sort: column.key, reverse: view.state.sort === column.key && !view.state.reverse ? "1" : "" });
  column.header = $("thead tr").appendChild(element("th", { className: `${column.key}-head` }, element("button", { onclick }, column.name)));
}
$("#search").oninput = ({ target }) => filter({ q: target.value });
$("#kind").onchange = $("#file").onchange = ({ target }) => filter({ [target.id]: target.value });
$("#clear").onclick = () => filter(NO_FILTERS);
$("#unfold").onclick = () => filter({ hide: "" });
$("#more").onclick = () => change({ pages: String(view.pages + 1) });
$("#list").onkeydown = onKey;
window.onhashchange = window.onpageshow = () => render(parseAddress(location.hash));
render(parseAddress(location.hash));
$("#list").focus({ preventScroll: true });
