// The guards that runs have reached, by folder, file and function. A part's own parts are made when it is first opened.
function reachOf({ name, fired, reached, unreached, barrier, files, functions }) {
  const [all, parts] = [fired + reached + unreached, files ?? functions];
  const row = [
    element("meter", { max: all, value: fired + reached }), " ", name, " ",
    faint(`${unreached} of ${all} unreached, ${fired} fired${barrier ? `; behind ${barrier.file}:${barrier.line}` : ""}`),
  ];
  if (!parts) return element("div", {}, row);
  const ontoggle = ({ target }) => target.childElementCount === 1 && target.append(...parts.map(reachOf));
  return element("details", { ontoggle }, element("summary", {}, row));
}

if (data.reach.length) $("#reach").append(element("h2", {}, "Guards reached, largest gaps first"), ...data.reach.map(reachOf));
