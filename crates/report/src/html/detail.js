// The details of one finding. Strings only ever become text nodes, apart from a plot, whose text Brink has escaped.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}
const faint = (text) => element("span", { className: "faint" }, text);
const verdictOf = (verdict) => element("span", { className: verdict }, verdict);
const list = (items) => element("ul", {}, items.map((item) => element("li", {}, item)));
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function sourceBlock(source) {
  if (!source) return null;
  const width = String(source.line + source.below.length).length;
  const line = (number, className, ...parts) =>
    element("div", { className }, faint(`${String(number).padStart(width)}  `), parts);
  const [before, after] = source.halves;
  const [token] = source.hasColumn ? after.match(/^(\w+|[-+*\/%<>]+=?|.?)/su) : [""];
  return element("pre", { className: "source" },
    source.above.map((text, index) => line(source.line - source.above.length + index, "", text)),
    line(source.line, "here", before, element("mark", {}, token), after.slice(token.length)),
    source.below.map((text, index) => line(source.line + 1 + index, "", text)));
}

function dumpBlock({ len, rows }) {
  const width = String(len).length;
  const gap = () => element("div", {}, faint("…"));
  let end = 0;
  const lines = rows.flatMap(([offset, hex, marks]) => {
    const pairs = hex.match(/../g);
    const marked = (text, index) => ((marks >> index) & 1 ? element("mark", {}, text) : text);
    const characters = pairs.map((pair) => (pair >= "20" && pair < "7f" ? String.fromCharCode(parseInt(pair, 16)) : "·"));
    const skipped = offset > end ? [gap()] : [];
    end = offset + pairs.length;
    return [...skipped, element("div", {}, faint(`${String(offset).padStart(width)}  `),
      pairs.flatMap((pair, index) => [marked(pair, index), " "]), "   ".repeat(16 - pairs.length) + " ",
      characters.map(marked))];
  });
  return len > 0 && element("pre", { className: "bytes" }, lines, end < len && gap());
}

function inputBlock(input) {
  const { len, responsible, minimized, pieces } = input;
  const piece = ([text, isMarked]) => (isMarked ? element("mark", {}, text) : text);
  return [
    minimized && element("p", {}, "Minimised: ", element("code", {}, `"${minimized}"`)),
    element("p", { className: "faint" }, responsible ?? counted(len, "byte")),
    pieces ? element("pre", { className: "text" }, pieces.map(piece)) : dumpBlock(input),
  ];
}

function commandBlock(command) {
  const onclick = async ({ target }) => {
    const copied = navigator.clipboard?.writeText(command) ?? Promise.reject();
    target.textContent = await copied.then(() => "Copied", () => "Select it and copy");
  };
  return element("div", { className: "copyable" },
    element("pre", { className: "command" }, command), element("button", { onclick }, "Copy"));
}

function detailOf(finding, state) {
  const section = (title, isWanted, content) => (isWanted ? [element("h3", {}, title), content()] : []);
  const link = (other) => [
    element("a", { href: addressOf({ ...state, id: other.id }) }, other.place),
    ` ${other.kind}: ${other.explanation} `, verdictOf(other.verdict),
  ];
  const member = (other) => [link(other), other.joinedBy && faint(`; ${other.joinedBy}`)];
  const [leader, earlier, crash] = [finding.group, finding.follows, finding.crash].map((id) => byId.get(id));
  const groupVerdict = worstVerdict([finding, ...finding.members]);
  const worst = groupVerdict !== finding.verdict && finding.members.find((other) => other.verdict === groupVerdict);
  const facts = [finding.function && `in ${finding.function}`, finding.definedness, `CWE-${finding.cwe}`, finding.id];
  const labelled = ([label, text]) => [element("dt", {}, label), element("dd", {}, text)];
  return element("div", {},
    element("h2", {}, `${finding.kind}: ${finding.explanation}`),
    element("p", { className: "faint" }, [finding.place, ...facts].filter(Boolean).join(" · ")),
    sourceBlock(finding.source),
    finding.call.length > 0 && element("dl", {}, finding.call.map(labelled)),
    finding.plot && new DOMParser().parseFromString(finding.plot, "image/svg+xml").documentElement,
    worst && [element("h3", {}, "Verdict of the group: ", verdictOf(groupVerdict), ", because of"), list([member(worst)])],
    section("Leads to a crash", crash && crash !== worst, () => list([link(crash)])),
    element("h3", {}, worst ? "Verdict of this finding alone: " : "Verdict: ", verdictOf(finding.verdict)),
    list([...finding.reasons.map((reason) => [reason.text, sourceBlock(reason.source)]), ...finding.notes]),
    section("Follows another exception", earlier, () => list([link(earlier)])),
    section("In the group of", leader && leader !== finding, () => list([[link(leader), finding.joinedBy && faint(`. Joined because ${finding.joinedBy}`)]])),
    section(`One fix is likely to remove ${counted(finding.members.length, "more finding")}`, finding.members.length,
      () => element("div", { className: "members" }, list(finding.members.map(member)))),
    section("Called from", finding.callers.length, () => list(finding.callers)),
    section("Input", finding.input, () => inputBlock(finding.input)),
    section("Replay", true, () => commandBlock(finding.replay)),
    section("Run it unconfined, without Brink", finding.pasted, () => commandBlock(finding.pasted)),
    section("Check a fix", true, () => commandBlock(finding.check)));
}
