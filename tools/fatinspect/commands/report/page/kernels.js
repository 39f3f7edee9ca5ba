// The table of kernels: searching, sorting, and picking one.
"use strict";

const targetOrder = new Intl.Collator("en", { numeric: true }).compare;

// `spell` gets a value that is not null. Figures sort with the worst first.
const KERNEL_COLUMNS = [
  { field: "label", heading: "kernel", isText: true },
  { field: "target", heading: "target", width: 96, isText: true, order: targetOrder },
  { field: "registers", heading: "registers", width: 82, spell: spellNumber },
  { field: "stack", heading: "stack", width: 66, spell: spellBytes },
  { field: "spills", heading: "spills", width: 60, spell: spellNumber },
  { field: "shared", heading: "shared", width: 70, spell: spellBytes },
  { field: "codeBytes", heading: "code", width: 78, spell: spellBytes },
  { field: "block", heading: "block", width: 58, spell: String },
  { field: "occupancy", heading: "occupancy", width: 96, lowIsWorse: true },
  {
    field: "limiter",
    heading: "limited by",
    width: 110,
    isText: true,
    spell: (name) => LIMITERS[name],
  },
];

const view = { sorted: kernels, shown: kernels, picked: null, lowerCaseStrings: null };

function kernelCell(kernel, { field, isText, spell }) {
  const value = kernel[field];
  if (value === null || (field === "limiter" && kernel.occupancy === 100)) {
    return element("td", { class: isText ? "faint" : "faint number" }, "\u2013");
  }
  if (field === "label") return element("td", { class: "code", title: kernel.demangled }, value);
  if (field === "occupancy") return meterCell(spellPercent(value), value / 100);
  const classes = isText ? null : field === "spills" && value ? "number bad" : "number";
  return element("td", { class: classes }, spell ? spell(value) : value);
}

const kernelTable = new LongTable(byId("kernel-view"), (kernel) =>
  element(
    "tr",
    { "aria-selected": kernel === view.picked, click: () => pickKernel(kernel) },
    KERNEL_COLUMNS.map((column) => kernelCell(kernel, column)),
  ),
);

function describePlace(kernel) {
  const facts = [
    kernel.target,
    `module ${kernel.module} of ${kernel.binary.label}`,
    kernel.bounds && `launch bounds of ${kernel.bounds}`,
    kernel.spills &&
      kernel.spillStores !== null &&
      `spills store ${spellCount(kernel.spillStores, "byte")} and load ${spellNumber(kernel.spillLoads)}`,
    kernel.name !== kernel.demangled && kernel.name,
  ];
  return facts.filter(Boolean).join(" \u00b7 ");
}

function pickKernel(kernel) {
  view.picked = kernel;
  kernelTable.draw();
  byId("detail").hidden = !kernel;
  if (!kernel) return;
  byId("kernel-name").textContent = kernel.demangled;
  byId("kernel-place").textContent = describePlace(kernel);
  showOccupancy(kernel);
  showCode(kernel);
}

// Every word must be in the mangled or the demangled name. Each name is searched once, however
// many targets have it.
function searchTest(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return () => true;
  view.lowerCaseStrings ??= data.strings.map((string) => string.toLowerCase());
  const hits = view.lowerCaseStrings.map((string) => words.every((word) => string.includes(word)));
  return (kernel) => hits[kernel.demangledNumber] || hits[kernel.nameNumber];
}

function filterKernels() {
  const matches = searchTest(byId("search").value);
  const target = byId("target-choice").value;
  const binary = binaries[byId("binary-choice").value];
  const onlySpills = byId("only-spills").checked;
  view.shown = view.sorted.filter(
    (kernel) =>
      (!target || kernel.target === target) &&
      (!binary || kernel.binary === binary) &&
      (!onlySpills || kernel.spills > 0) &&
      matches(kernel),
  );
  byId("kernel-count").textContent =
    view.shown.length === kernels.length
      ? spellNumber(kernels.length)
      : `${spellNumber(view.shown.length)} of ${spellNumber(kernels.length)}`;
  kernelTable.show(view.shown);
  if (!view.shown.includes(view.picked)) pickKernel(view.shown[0] ?? null);
}

// Long names are slow to compare, so each distinct text gets a rank, and the ranks are sorted.
function sortKeys(column) {
  if (!column.isText) return (kernel) => kernel[column.field];
  const texts = [...new Set(kernels.map((kernel) => kernel[column.field]))].filter(
    (text) => text !== null,
  );
  const ranks = new Map(texts.sort(column.order).map((text, rank) => [text, rank]));
  return (kernel) => ranks.get(kernel[column.field]) ?? null;
}

function sortKernels(column) {
  const headings = [...byId("kernel-table").tHead.rows[0].cells];
  const heading = headings[KERNEL_COLUMNS.indexOf(column)];
  const before = heading.getAttribute("aria-sort");
  const ascending = before ? before === "descending" : Boolean(column.isText || column.lowIsWorse);
  headings.forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");

  // What is unknown goes last either way.
  const keyOf = sortKeys(column);
  view.sorted = view.sorted
    .map((kernel) => [keyOf(kernel), kernel])
    .sort(([a], [b]) => (a === null) - (b === null) || (ascending ? a - b : b - a))
    .map(([, kernel]) => kernel);
  filterKernels();
}

function stepThroughKernels(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const index = view.shown.indexOf(view.picked) + step;
  if (!view.shown[index]) return;
  event.preventDefault();
  pickKernel(view.shown[index]);
  kernelTable.reveal(index);
}

function offerChoices(select, everything, options) {
  select.append(new Option(everything, ""), ...options);
  select.hidden = options.length < 2;
}

function showKernels() {
  byId("kernel-table").tHead.rows[0].append(
    ...KERNEL_COLUMNS.map((column) =>
      element(
        "th",
        {
          class: column.isText ? null : "number",
          style: column.width ? `width: ${column.width}px` : null,
          click: () => sortKernels(column),
        },
        element("button", {}, column.heading),
      ),
    ),
  );
  const targets = [...new Set(kernels.map((kernel) => kernel.target))].sort(targetOrder);
  offerChoices(
    byId("target-choice"),
    "all targets",
    targets.map((target) => new Option(target)),
  );
  offerChoices(
    byId("binary-choice"),
    "all files",
    binaries.map(({ label }, i) => new Option(label, i)),
  );
  for (const id of ["search", "target-choice", "binary-choice", "only-spills"]) {
    byId(id).addEventListener("input", filterKernels);
  }
  byId("kernel-view").addEventListener("keydown", stepThroughKernels);

  // The order in which kernels got room for their code, so the first ones have it.
  view.sorted = [...kernels].sort((a, b) => b.registers - a.registers);
  const first = kernels.some((kernel) => kernel.spills) ? "spills" : "registers";
  sortKernels(KERNEL_COLUMNS.find((column) => column.field === first));
}
