// The page's one state, and all that follows from it. Nothing here touches the document.
// The state is held in the address, as in `#ID?q=words&kind=hang&sort=place`.

// The list grows by this many rows at a time, which keeps a page of thousands of findings quick.
const PAGE = 100;

const byId = new Map(data.findings.map((finding) => [finding.id, finding]));
data.findings.forEach((finding, rank) => {
  const texts = [finding.id, finding.kind, finding.place, finding.function, finding.explanation];
  const facts = [finding.call.map(([, fact]) => fact), finding.reasons.map((reason) => reason.text), finding.notes, finding.callers];
  const text = [texts, finding.source?.halves.join(""), ...facts].flat().join("\n").toLowerCase();
  // Each finding is under one checkbox: that of its mark, or else that of its verdict.
  const box = finding.mark ?? finding.verdict;
  Object.assign(finding, { rank, text, box, name: finding.file.split("/").pop(), members: [] });
});
data.findings.filter(({ id, group }) => group !== id).forEach((it) => byId.get(it.group)?.members.push(it));

const BOXES = [...new Set([...data.verdicts, ...data.findings.map((finding) => finding.box)])];
const NO_FILTERS = { q: "", kind: "", file: "", hide: data.folded.join() };
const DEFAULTS = { ...NO_FILTERS, sort: "rank", reverse: "", open: "", pages: "1" };

const worstVerdict = (findings) => data.verdicts.find((name) => findings.some((each) => each.verdict === name));
const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en") : a - b);
const SORT_KEYS = new Map([
  ["rank", ({ finding }) => [finding.rank]],
  ["verdict", ({ verdict }) => [data.verdicts.indexOf(verdict)]],
  ["kind", ({ finding }) => [finding.kind]],
  ["place", ({ finding }) => [finding.name, finding.line, finding.column]],
  ["function", ({ finding }) => [subject(finding)]],
  ["found", ({ finding }) => [finding.seconds]],
]);

// The call of a function that was fuzzed with no harness, or else the function's name.
const subject = (finding) => finding.call[0]?.[1] ?? finding.function;
const listOf = (text) => text.split(",").filter(Boolean);
const toggled = (text, item) =>
  (listOf(text).includes(item) ? listOf(text).filter((other) => other !== item) : [...listOf(text), item]).join();

function parseAddress(hash) {
  const [, id, query] = hash.match(/^#?([^?]*)\??(.*)$/s);
  const parameters = new URLSearchParams(query);
  const state = Object.fromEntries(Object.entries(DEFAULTS).map(([key, value]) => [key, parameters.get(key) ?? value]));
  return { ...state, id: id.toLowerCase(), sort: SORT_KEYS.has(state.sort) ? state.sort : DEFAULTS.sort };
}

function addressOf(state) {
  const changed = Object.keys(DEFAULTS).filter((key) => state[key] !== DEFAULTS[key]);
  const query = new URLSearchParams(changed.map((key) => [key, state[key]])).toString();
  return `#${state.id}${query && `?${query}`}`;
}

// A test of findings for all the filters of `state`.
function filterOf({ q, kind, file, hide }) {
  const [words, hidden] = [q.toLowerCase().split(/\s+/), listOf(hide)];
  return (finding) =>
    !hidden.includes(finding.box) &&
    (!kind || finding.kind === kind) &&
    (!file || finding.file === file) &&
    words.every((word) => finding.text.includes(word));
}

const countUnder = (state) => data.findings.filter(filterOf(state)).length;

// For each value of the findings' `member`, how many pass the filters of `state`.
function tally(state, member) {
  const [counts, passes] = [new Map(), filterOf(state)];
  data.findings.forEach((it) => counts.set(it[member], (counts.get(it[member]) ?? 0) + passes(it)));
  return counts;
}

// The rows of the list in order. A search lists each finding that matches; otherwise a row stands for a group.
// A finding that the address names always has its row.
function rowsOf(state) {
  const [passes, named] = [filterOf(state), byId.get(state.id)];
  const isFlat = Boolean(state.q.trim() || state.kind || state.file);
  const listed = data.findings.filter((finding) => passes(finding) || finding === named);
  const heads = [...Map.groupBy(listed, (finding) => (isFlat ? finding.id : finding.group)).values()].map((all) => {
    const [finding, ...members] = all;
    return { finding, members, verdict: worstVerdict(all), isOpen: listOf(state.open).includes(finding.group) || members.includes(named) };
  });
  const key = SORT_KEYS.get(state.sort);
  const order = (a, b) => key(a).reduce((first, part, index) => first || compare(part, key(b)[index]), 0);
  heads.sort((a, b) => (state.reverse ? order(b, a) : order(a, b)));
  const memberRow = (finding) => ({ finding, members: [], verdict: finding.verdict, isMember: true });
  return { isFlat, heads, rows: heads.flatMap((head) => [head, ...(head.isOpen ? head.members.map(memberRow) : [])]) };
}

// All that the page shows for `state`.
function derive(state) {
  const { isFlat, heads, rows } = rowsOf(state);
  const chosen = state.id ? byId.get(state.id) : rows[0]?.finding;
  const at = rows.findIndex((row) => row.finding === chosen);
  const pages = Math.max(Number(state.pages) || 1, Math.ceil((at + 1) / PAGE));
  const matching = countUnder(state);
  const folded = countUnder({ ...state, hide: "" }) - matching;
  // A group that a link to a member has opened stays open when another row is chosen.
  const isImplied = rows[at]?.isMember && !listOf(state.open).includes(chosen.group);
  return { state: isImplied ? { ...state, open: toggled(state.open, chosen.group) } : state, chosen, at, rows, pages, matching, folded, groups: isFlat ? null : heads.length };
}
