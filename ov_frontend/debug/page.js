"use strict";
// Every string of the graph reaches the page through textContent.
const data = JSON.parse(document.getElementById("data").textContent);
const [canvas, svg, panel, search] = ["canvas", "graph", "panel", "search"].map((id) => document.getElementById(id));
const WIDTH = 176, HEIGHT = 48, COLUMN = 192, ROW = 68, MARGIN = 36, MAX_MATCHES = 200;

const byId = new Map(data.entries.map((entry) => [entry.id, Object.assign(entry, { readers: [], followers: [] })]));
const sourcesOf = (entry) => entry.src.map((id) => byId.get(id)).filter(Boolean);
const layers = new Map(), lastWrite = new Map();
for (const entry of data.entries) {
  // Only their order links a read of a cache to the write that it sees.
  if (entry.kind === "write") lastWrite.set(entry.root, entry);
  else if (entry.src.includes(entry.root)) lastWrite.get(entry.root)?.followers.push(entry);
  for (const source of sourcesOf(entry)) source.readers.push(entry);
  if (!layers.has(entry.layer)) layers.set(entry.layer, []);
  layers.get(entry.layer).push(entry);
}
const rankOf = (layer) => ({ input: -1, head: Infinity })[layer] ?? Number(layer.split(" ")[1]);
const order = [...layers.keys()].sort((a, b) => rankOf(a) - rankOf(b));

// A layer starts folded if an earlier one has the same ops.
const firstAlike = new Map(), firstWith = new Map();
for (const layer of order) {
  const ops = layers.get(layer).map((entry) => entry.op).sort().join();
  if (!firstWith.has(ops)) firstWith.set(ops, layer);
  firstAlike.set(layer, firstWith.get(ops));
}
let unfolded = new Set(firstWith.values()), selected = null, matches = new Set(), boxOf = new Map(), zoom = 1;
let extent = [0, 0];

function add(parent, tag, attributes = {}, text = "") {
  const isDrawn = parent instanceof SVGElement;
  const element = isDrawn ? document.createElementNS(svg.namespaceURI, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function shapeOf(entry) {
  const sizes = [...entry.shape];
  while (entry.strides.length && sizes.length > 1 && sizes.at(-1) === "1") sizes.pop();
  return `${entry.type}[${sizes.join(", ")}]`;
}

// Each entry goes just above its first reader, and as near as it can to being over its readers.
function arrange(entries) {
  const heights = new Map(), rows = [], columns = new Map();
  for (const entry of [...entries].reverse()) {
    const below = [...entry.readers, ...entry.followers].filter((reader) => heights.has(reader)).map((reader) => heights.get(reader));
    heights.set(entry, Math.max(-1, ...below) + 1);
  }
  for (const entry of entries) (rows[heights.get(entry)] ??= []).push(entry);
  const filled = rows.filter(Boolean);
  for (const row of filled) {
    const wanted = (entry) => {
      const near = [...entry.readers, ...entry.followers].filter((reader) => columns.has(reader)).map((reader) => columns.get(reader));
      return near.length ? near.reduce((a, b) => a + b) / near.length : 0;
    };
    const taken = new Set();
    for (const entry of row.sort((a, b) => Math.sign(b.src.length) - Math.sign(a.src.length))) {
      let column = Math.round(wanted(entry));
      for (let step = 1; taken.has(column); step++) column += step % 2 ? step : -step;
      taken.add(column);
      columns.set(entry, column);
    }
  }
  return filled.reverse().map((row) => row.map((entry) => ({ entry, column: columns.get(entry) })));
}

function layOut() {
  const boxes = [], bands = [];
  let y = MARGIN;
  boxOf = new Map();
  for (const layer of order) {
    const entries = layers.get(layer);
    if (unfolded.has(layer)) {
      const top = y;
      y += 28;
      for (const row of arrange(entries)) {
        for (const { entry, column } of row) boxes.push({ entry, x: column * COLUMN, y }), boxOf.set(entry, boxes.at(-1));
        y += ROW;
      }
      bands.push({ layer, top, bottom: y - 8 });
      continue;
    }
    if (!boxes.at(-1)?.layers || bands.at(-1)?.top > boxes.at(-1).y) boxes.push({ layers: [], x: 0, y }), (y += ROW);
    boxes.at(-1).layers.push(layer);
    for (const entry of entries) boxOf.set(entry, boxes.at(-1));
  }
  const left = boxes.reduce((least, box) => Math.min(least, box.x), 0) - MARGIN;
  for (const box of boxes) box.x -= left;
  extent = [boxes.reduce((most, box) => Math.max(most, box.x), 0) + WIDTH + MARGIN, y + MARGIN];
  return { boxes, bands };
}

function drawBox(box) {
  const { entry, layers: folded } = box;
  const group = add(svg, "g", { class: entry ? "node" : "node folded", transform: `translate(${box.x} ${box.y})` });
  add(group, "rect", { width: WIDTH, height: HEIGHT, rx: 6, fill: data.colours[entry?.kind] ?? "" });
  const alike = folded && [...new Set(folded.map((layer) => firstAlike.get(layer)))];
  const lines = entry
    ? [entry.src.length ? entry.attrs.function ?? entry.op : entry.role || entry.kind, entry.name, shapeOf(entry)]
    : [[...new Set([folded[0], folded.at(-1)])].join(" to "), alike[0] === folded[0] ? "" : `like ${alike.join(", ")}`, "click to unfold"];
  lines.forEach((line, index) => {
    const text = line.length > 29 ? `${line.slice(0, 28)}…` : line;
    add(group, "text", { x: WIDTH / 2, y: 15 + 13 * index, class: index ? "" : "op" }, text);
  });
  group.onclick = () => (entry ? select(entry) : (unfolded.add(folded[0]), draw()));
  box.element = group;
}

function draw() {
  const { boxes, bands } = layOut(), drawn = new Set();
  svg.replaceChildren();
  for (const { layer, top, bottom } of bands) {
    add(svg, "rect", { class: "band", x: 12, y: top, width: extent[0] - 24, height: bottom - top, rx: 8 });
    add(svg, "text", { class: "heading", x: 22, y: top + 18 }, `▾ ${layer}`).onclick = () => (unfolded.delete(layer), draw());
  }
  const link = (source, entry, kind) => {
    const from = boxOf.get(source), to = boxOf.get(entry);
    const across = to.x - from.x, down = to.y - from.y - HEIGHT, bend = Math.max(10, Math.min(80, down / 2));
    const d = `M${from.x + WIDTH / 2} ${from.y + HEIGHT} c0 ${bend} ${across} ${down - bend} ${across} ${down}`;
    if (from !== to && !drawn.has(d)) add(svg, "path", { class: `edge ${kind}`, d }).ends = [source, entry];
    drawn.add(d);
  };
  for (const entry of data.entries) {
    for (const source of sourcesOf(entry)) link(source, entry, source.src.length || source.layer === entry.layer ? "" : "far");
    for (const follower of entry.followers) link(entry, follower, "order");
  }
  boxes.forEach(drawBox);
  svg.setAttribute("viewBox", `0 0 ${extent.join(" ")}`);
  resize();
  mark();
}

function resize() {
  [svg.style.width, svg.style.height] = extent.map((size) => `${size * zoom}px`);
}

function mark() {
  const matching = new Set([...matches].map((entry) => boxOf.get(entry)));
  for (const box of new Set(boxOf.values())) {
    box.element.classList.toggle("match", matching.has(box));
    box.element.classList.toggle("selected", box.entry === selected);
  }
  for (const edge of svg.querySelectorAll(".edge")) edge.classList.toggle("selected", edge.ends.includes(selected));
}

function showTable(title, rows) {
  add(panel, "h2", {}, title);
  const table = add(panel, "table");
  for (const row of rows.filter(([, value]) => value)) {
    const line = add(table, "tr");
    for (const cell of row) add(line, "td", {}, cell);
  }
}

function showLinks(title, entries) {
  if (entries.length) add(panel, "h2", {}, title);
  for (const entry of entries.slice(0, MAX_MATCHES)) {
    add(panel, "button", {}, `#${entry.id} ${entry.src.length ? entry.op : entry.kind} ${entry.name}`).onclick = () => reveal(entry);
  }
}

function select(entry) {
  selected = entry;
  panel.replaceChildren();
  showTable(`#${entry.id} ${entry.name}`, [
    ["op", entry.op], ["kind", entry.kind], ["role", entry.role], ["in", entry.layer], ["type", entry.type],
    ["shape", entry.shape.join(", ")], ["strides", entry.strides.join(", ")],
    ["offset", entry.root === null ? "" : entry.offset], ...Object.entries(entry.attrs),
  ]);
  showLinks("Lives in", [byId.get(entry.root)].filter(Boolean));
  showLinks("Operands", sourcesOf(entry));
  showLinks("Read by", entry.readers);
  if (entry.became.length) showTable("OpenVINO nodes", entry.became.map((node) => node.split(/ (.*)/, 2)));
  mark();
}

function reveal(entry) {
  if (!unfolded.has(entry.layer)) unfolded.add(entry.layer), draw();
  select(entry);
  boxOf.get(entry).element.scrollIntoView({ block: "center", inline: "center" });
}

function find() {
  const wanted = search.value.trim().toLowerCase();
  const text = (entry) => `#${entry.id} ${entry.name} ${entry.op} ${entry.role}`.toLowerCase();
  matches = new Set(wanted ? data.entries.filter((entry) => text(entry).includes(wanted)) : []);
  panel.replaceChildren();
  if (!wanted) for (const [section, facts] of Object.entries(data.facts)) showTable(section, Object.entries(facts));
  else if (matches.size) showLinks(`${matches.size} found`, [...matches]);
  else add(panel, "h2", {}, "Nothing found");
  mark();
}

document.title = document.getElementById("title").textContent = data.title;
for (const [kind, colour] of Object.entries(data.colours)) {
  if (data.entries.some((entry) => entry.kind === kind)) add(document.getElementById("legend"), "span", {}, kind).style.background = colour;
}
search.oninput = find;
search.onkeydown = (event) => event.key === "Enter" && matches.size && reveal([...matches][0]);
document.getElementById("unfold").onclick = () => ((unfolded = new Set(order)), draw());
document.getElementById("fold").onclick = () => ((unfolded = new Set()), draw());
canvas.onpointermove = (event) => event.buttons && canvas.scrollBy(-event.movementX, -event.movementY);
canvas.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  const factor = Math.min(2, Math.max(0.05, zoom * Math.exp(-event.deltaY / 500))) / zoom;
  const top = (canvas.scrollTop + canvas.clientHeight / 2) * factor - canvas.clientHeight / 2;
  zoom *= factor;
  resize();
  canvas.scrollTop = top;
}, { passive: false });
draw();
zoom = Math.max(0.7, Math.min(1, canvas.clientWidth / extent[0]));
resize();
canvas.scrollLeft = (canvas.scrollWidth - canvas.clientWidth) / 2;
find();
