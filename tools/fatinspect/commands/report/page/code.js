// One kernel's register pressure, and its machine code beside the registers that are live.
"use strict";

const INSTRUCTION_BYTES = 16;

const spellOffset = (index) => (index * INSTRUCTION_BYTES).toString(16).padStart(4, "0");

let pickedInstruction = 0;

const listing = new LongTable(byId("listing-view"), (row, index) =>
  element(
    "tr",
    { "aria-selected": index === pickedInstruction },
    element("td", { class: "faint" }, spellOffset(index)),
    meterCell(String(row.live), row.part),
    element(
      "td",
      { class: "loop", title: `in ${spellCount(row.loops, "loop")}` },
      "\u2503".repeat(row.loops),
    ),
    element(
      "td",
      { class: row.isSpill ? "bad" : null, title: row.text },
      row.text,
      row.isSpill ? " (spill)" : null,
      row.diverges ? element("span", { class: "remark" }, " (can diverge)") : null,
    ),
    element("td", { class: "faint", title: row.source }, row.source?.split(/[\\/]/).at(-1) ?? null),
  ),
);

function pickInstruction(index) {
  pickedInstruction = index;
  listing.centre(index);
}

// A row names its source only where that changes.
function listingRows(rows, registers) {
  let source = null;
  return rows.map(([text, live, loops, isSpill, diverges, newSource]) => {
    if (newSource !== undefined) source = newSource;
    return { text, live, part: Math.min(1, live / registers), loops, isSpill, diverges, source };
  });
}

function drawPressure(kernel) {
  byId("pressure").replaceChildren();
  if (!kernel.code) return;
  const { instructions, unknown, stride, peak, atPeak, live, spills, source } = kernel.code.plot;
  const yMost = Math.max(...live, kernel.registers, 1);
  const title = [
    `Live registers along ${spellCount(instructions, "instruction")}: ${atPeak} of ${kernel.registers} at the peak`,
    source && `, in ${source.split(/[\\/]/).at(-1)}`,
    spills.length && ". Spills are marked in red",
    unknown &&
      `. The counts leave out ${spellCount(unknown, "instruction")} that could not be decoded`,
  ];
  drawPlot(byId("pressure").appendChild(element("figure")), {
    title: title.filter(Boolean).join(""),
    height: 130,
    steps: live.map((count, i) => [Math.min((i + 1) * stride, instructions), count]),
    here: [peak + 0.5, atPeak],
    marks: spills.map((i) => (i + 0.5) * stride),
    limit: kernel.registers,
    yMost,
    yTicks: ticksUpTo(yMost, 4),
    spellX: spellNumber,
    spellY: String,
    describe: (at, count) => `offset ${spellOffset(at - 1)}: ${count} live`,
    pick: kernel.code.listing && ((at) => pickInstruction(at - 1)),
  });
}

const shellWord = (word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

function whyNoCode(kernel) {
  const command = (name) =>
    element(
      "code",
      {},
      `fatinspect ${name} ${shellWord(kernel.binary.path)} --target ${kernel.target} --kernel ${shellWord(kernel.name)}`,
    );
  if (kernel.registers === null)
    return ["For an estimate of its register pressure: ", command("analyze")];
  if (parseInt(kernel.target.slice("sm_".length), 10) < 75)
    return ["Machine code is decoded from sm_75 on."];
  return [
    "To keep the page quick, this kernel's code is left out. To see it: ",
    command("sass --live"),
  ];
}

function showCode(kernel) {
  drawPressure(kernel);
  const rows = kernel.code?.listing;
  byId("listing-view").hidden = !rows;
  byId("no-code").replaceChildren(...(rows ? [] : whyNoCode(kernel)));
  if (!rows) return;
  listing.show(listingRows(rows, kernel.registers));
  pickInstruction(kernel.code.plot.peak);
}
