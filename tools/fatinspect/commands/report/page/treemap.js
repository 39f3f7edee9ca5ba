// Where the bytes go. Two levels are drawn at a time, and a click goes one level down.
"use strict";

const MOST_TILES = 160;
const LEAST_TILE_AREA = 160;
const TILE_HEADING = 20;
const HUES = [215, 150, 35, 275, 185, 350, 95, 250, 15, 315];

let treemapTrail = [];

// The names that lead from the whole to a leaf.
function leafPath(leaf, grouping) {
  const inner =
    grouping === "target"
      ? [leaf.target, leaf.template, leaf.kernel]
      : [leaf.template, leaf.kernel, leaf.target];
  return [binaries.length > 1 ? leaf.file : null, ...inner].filter((name) => name !== null);
}

function buildTree(grouping) {
  const root = { name: "all", bytes: 0, children: new Map() };
  for (const leaf of sizeLeaves) {
    let node = root;
    root.bytes += leaf.bytes;
    for (const name of leafPath(leaf, grouping)) {
      node.children ??= new Map();
      if (!node.children.has(name)) node.children.set(name, { name, bytes: 0, isLeftover: true });
      node = node.children.get(name);
      node.bytes += leaf.bytes;
      node.isLeftover &&= leaf.kernel === null;
    }
  }
  return root;
}

// The largest children, and one that holds all those too small to see.
function visibleChildren(node, area) {
  const children = [...node.children.values()]
    .filter(({ bytes }) => bytes)
    .sort((a, b) => b.bytes - a.bytes);
  const small = children.findIndex(
    ({ bytes }, i) => i >= MOST_TILES || (i > 0 && (bytes / node.bytes) * area < LEAST_TILE_AREA),
  );
  if (small < 0 || small === children.length - 1) return children;
  const rest = children.splice(small);
  const others = {
    name: spellCount(rest.length, "other"),
    bytes: rest.reduce((sum, { bytes }) => sum + bytes, 0),
    isLeftover: true,
    children: new Map(rest.map((child) => [child.name, child])),
  };
  return [...children, others].sort((a, b) => b.bytes - a.bytes);
}

// The squarified layout of Bruls, Huizing and van Wijk: a strip along the shorter side takes nodes
// for as long as that makes its worst tile more nearly square.
function squarify(nodes, { x, y, width, height }) {
  const scale = (width * height) / nodes.reduce((sum, { bytes }) => sum + bytes, 0);
  const areas = nodes.map(({ bytes }) => bytes * scale);
  const boxes = [];
  for (let first = 0; first < nodes.length; ) {
    const isWide = width >= height;
    const side = Math.max(isWide ? height : width, Number.EPSILON);
    const worst = (sum, last) =>
      Math.max(
        (side * side * areas[first]) / (sum * sum),
        (sum * sum) / (side * side * areas[last]),
      );
    let end = first + 1;
    let sum = areas[first];
    for (; end < nodes.length && worst(sum + areas[end], end) <= worst(sum, end - 1); end++)
      sum += areas[end];

    const depth = sum / side;
    for (let along = 0; first < end; along += areas[first++] / depth) {
      const length = areas[first] / depth;
      boxes.push(
        isWide
          ? { x, y: y + along, width: depth, height: length }
          : { x: x + along, y, width: length, height: depth },
      );
    }
    if (isWide) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
  }
  return boxes;
}

// A tile has room for the end of a path, and for a name without its namespaces.
function tileLabel(name) {
  const plain = name.replace(/^void /, "").replaceAll("(anonymous namespace)::", "");
  return plain.replace(/^([\w.+-]*(::|\/))+/, "");
}

function tile(node, box, hue) {
  const share = ((100 * node.bytes) / treemapTrail[0].bytes).toFixed(1);
  const hasRoom = box.width > 48 && box.height > 16;
  return element(
    "div",
    {
      class: "tile",
      title: `${node.name}\n${spellBytes(node.bytes)}, ${share}% of all`,
      "data-bytes": node.bytes,
      style:
        `left: ${box.x}px; top: ${box.y}px; width: ${box.width}px; height: ${box.height}px;` +
        `--hue: ${hue}; --colour: ${node.isLeftover ? 8 : 48}%`,
    },
    hasRoom
      ? element("span", {}, `${tileLabel(node.name)} \u00b7 ${spellBytes(node.bytes)}`)
      : null,
  );
}

function layOut(node, box) {
  const children = visibleChildren(node, box.width * box.height);
  return squarify(children, box).map((childBox, i) => [children[i], childBox]);
}

function outerTile(node, box, hue) {
  const outer = tile(node, box, hue);
  if (!node.children) return outer;
  const inside = {
    x: 0,
    y: TILE_HEADING,
    width: box.width - 4,
    height: box.height - TILE_HEADING - 4,
  };
  const hasRoom = inside.width > 24 && inside.height > 16;
  const open = () => drawTreemap([...treemapTrail, node]);
  outer.style.cursor = "zoom-in";
  return fill(
    outer,
    {
      role: "button",
      tabindex: 0,
      click: open,
      keydown: (event) => event.key === "Enter" && open(),
    },
    hasRoom ? layOut(node, inside).map(([child, childBox]) => tile(child, childBox, hue)) : [],
  );
}

function drawTreemap(trail = treemapTrail) {
  treemapTrail = trail;
  byId("trail").replaceChildren(
    ...trail.map((node, i) =>
      element(
        "button",
        { title: node.name, click: () => drawTreemap(trail.slice(0, i + 1)) },
        `${tileLabel(node.name).slice(0, 60)} (${spellBytes(node.bytes)})`,
      ),
    ),
  );
  const map = byId("treemap");
  const tiles = layOut(trail.at(-1), {
    x: 0,
    y: 0,
    width: map.clientWidth,
    height: map.clientHeight,
  });
  map.replaceChildren(
    ...tiles.map(([node, box], i) => outerTile(node, box, HUES[i % HUES.length])),
  );
}

function showSizes() {
  const regroup = () => drawTreemap([buildTree(byId("grouping").value)]);
  byId("grouping").addEventListener("input", regroup);
  regroup();
  byId("savings").hidden = !savings.length;
  byId("savings").tBodies[0].append(
    ...savings.map((saving) =>
      element(
        "tr",
        {},
        element(
          "td",
          { class: "number" },
          `${saving.estimated ? "about " : ""}${spellBytes(saving.bytes)}`,
        ),
        element("td", {}, saving.what),
        element("td", { class: "faint" }, saving.note),
      ),
    ),
  );
}
