// GPU counters: what limits each kernel, its roofline, and what moved between two workloads.
// `sides` are [label, run id], the baseline first if there are two.

const ROOFLINE = { height: 340, left: 66, right: 20, top: 14, bottom: 42 };
const sideName = (sides, index) => (index < sides.length - 1 ? "before" : "after");
const ofKernel = (table, id, name, key = "name") => ofRun(table, id).filter((row) => row[key] === name);
const overRoof = (value) => [percent(value), value > 100 && html("b", { class: "excess" }, " ⚠ over 100%")];

// Each kernel with its name on each side, since tuning often renames one.
function kernelsOf(sides, cell) {
  if (!cell) return ofRun("kernel_limits", sides[0][1]).map((row) => [row.name]);
  if (!sides.every(([, id]) => ofRun("kernel_limits", id).length)) return [];
  return where("kernel_times", "cell", cell.cell).map((row) => [row.baseline_name, row.name]);
}

function kernelTimes(cell) {
  const [baseline, candidate, ratioColumn, intervalColumn] = diffColumns(cell);
  const rows = where("kernel_times", "cell", cell.cell).map((row) =>
    ({ ...row, of: row.kernels, was: row.baseline_name === row.name ? null : row.baseline_name }));
  return dataTable("kernel-times", rows, [
    nameColumn("Kernel"), baseline, candidate, ratioColumn, intervalColumn, stateColumn("Verdict", "change"), nameColumn("Was called", "was"),
  ]);
}

function rooflineChart(sides, kernels, chosen, level) {
  const pointsOf = (names) => sides.map(([label, id], index) => {
    const row = ofKernel("rooflines", id, names[index]).find((one) => one.level === level);
    return row?.intensity && row.gflops && { ...row, label, side: sideName(sides, index) };
  }).filter(Boolean);
  const own = pointsOf(chosen);
  const tracks = kernels.filter((names) => names !== chosen).map(pointsOf).filter((points) => points.length);
  const roofs = own.filter((row) => row.peak_gflops && row.peak_gb_per_s);
  const plot = html("div", { style: `height:${ROOFLINE.height}px` });

  function draw(width) {
    const [floor, edge] = [ROOFLINE.height - ROOFLINE.bottom, width - ROOFLINE.right];
    const points = [...own, ...tracks.flat()];
    const spread = (values) => [Math.min(...values) / 3, Math.max(...values) * 3];
    const xs = spread([...points.map((p) => p.intensity), ...roofs.map((roof) => roof.peak_gflops / roof.peak_gb_per_s)]);
    const ys = spread([...points.map((p) => p.gflops), ...roofs.map((roof) => roof.peak_gflops)]);
    const across = axis(xs, { log: true }, ROOFLINE.left, edge);
    const up = axis(ys, { log: true }, floor, ROOFLINE.top);
    const at = (point) => [across.at(point.intensity), up.at(point.gflops)];
    const roofLine = (roof) => {
      const start = Math.max(xs[0], ys[0] / roof.peak_gb_per_s);
      const corners = [[start, start * roof.peak_gb_per_s], [roof.peak_gflops / roof.peak_gb_per_s, roof.peak_gflops], [xs[1], roof.peak_gflops]];
      return svg("g", { class: roof.side }, svg("path", { class: "line", d: `M${corners.map(([x, y]) => `${across.at(x)} ${up.at(y)}`).join("L")}` }));
    };
    const arrow = ([from, to]) => {
      const [[x0, y0], [x1, y1]] = [at(from), at(to)];
      const length = Math.hypot(x1 - x0, y1 - y0);
      const tip = length - 4;
      const barb = Math.min(7, tip);
      return length > 5 && svg("path", {
        class: "arrow", d: `M0 0H${tip}m${-barb} ${-barb / 2}l${barb} ${barb / 2}l${-barb} ${barb / 2}`,
        transform: `translate(${x0} ${y0}) rotate(${(Math.atan2(y1 - y0, x1 - x0) * 180) / Math.PI})`,
      });
    };
    const mark = (point) => {
      const [cx, cy] = at(point);
      const tip = withTooltip(`${point.label}: ${shortName(point.name, 60)}`,
        `${number(point.gflops)} GFLOP/s at ${number(point.intensity)} FLOPs a byte, ${percent(point.percent_of_roof)} of its roof`);
      return svg("g", { class: point.side }, point.side === "before"
        ? svg("rect", { x: cx - 3, y: cy - 3, width: 6, height: 6, ...tip }) : svg("circle", { cx, cy, r: 4, ...tip }));
    };
    const track = (points) => [points.map(mark), points.length > 1 && arrow(points)];
    replace(plot, svg("svg", { width, height: ROOFLINE.height, role: "img", "aria-label": "GFLOP/s by FLOPs a byte" },
      up.marks.map((value) => [
        svg("path", { class: "rule", d: `M${ROOFLINE.left} ${up.at(value)}H${edge}` }),
        svg("text", { x: ROOFLINE.left - 6, y: up.at(value) + 4, "text-anchor": "end" }, number(value)),
      ]),
      across.marks.map((value) => svg("text", { x: across.at(value), y: floor + 16, "text-anchor": "middle" }, number(value))),
      svg("text", { x: (ROOFLINE.left + width) / 2, y: floor + 35, "text-anchor": "middle" }, `FLOPs a byte of ${own[0].level_title} traffic`),
      roofs.map(roofLine), svg("g", { class: "others" }, tracks.map(track)), track(own)));
  }

  const key = (row) => html("span", { class: row.side }, row.side === "before" ? "□ " : "● ", row.label,
    roofs.includes(row) && `: roofs of ${number(row.peak_gb_per_s)} GB/s and ${number(row.peak_gflops)} GFLOP/s ${row.arithmetic} (${row.roof_source})`);
  return html("figure", { class: "panel chart roofline" },
    html("figcaption", {}, html("b", {}, "Roofline, GFLOP/s"), own.map(key), tracks.length > 0 && html("span", { class: "quiet" }, "Other kernels are faint.")),
    fitted(plot, draw));
}

function peakBars(sides, names) {
  const measured = sides.flatMap(([label, id], index) =>
    ofKernel("speed_of_light", id, names[index], "kernel").map((row) => ({ ...row, label, side: sideName(sides, index) })));
  const metrics = [...groups(measured, (row) => row.metric).values()];
  const unused = metrics.filter((rows) => rows.every((row) => row.percent_of_peak === 0));
  const bars = metrics.filter((rows) => !unused.includes(rows)).map((rows) => [
    html("dt", {}, rows[0].metric),
    html("dd", {}, rows.map((row) => html("div", { class: row.side }, meter(row.percent_of_peak),
      html("span", {}, sides.length > 1 && `${row.label}: `, html("b", {}, overRoof(row.percent_of_peak)),
        row.unit !== "%" && ` of ${inUnit(row.peak, row.unit)}`)))),
  ]);
  return [
    bars.length > 0 && [html("h3", {}, "Speed of light"), quiet("Each metric of this kernel as a share of the GPU's peak."), html("dl", { class: "panel peaks" }, bars)],
    unused.length > 0 && quiet(`At zero: ${unused.map(([row]) => row.metric).join("; ")}.`),
    measured.some((row) => row.percent_of_peak > 100) && quiet("Over 100%, the peak or a counter is off."),
  ];
}

function kernelLimits(sides, cell) {
  const kernels = kernelsOf(sides, cell);
  const short = shortNames(kernels.map((names) => names.at(-1)), 60);
  const ofOne = (names) => {
    const rowsOf = (table) => sides.flatMap(([build, id], index) => ofKernel(table, id, names[index]).map((row) => ({ ...row, build })));
    const [limits, levels] = [rowsOf("kernel_limits"), rowsOf("rooflines")];
    const drawn = [...groups(levels.filter((row) => row.intensity && row.gflops), (row) => row.level)].reverse()
      .sort(([, a], [, b]) => b.at(-1).percent_of_roof - a.at(-1).percent_of_roof);
    const buildColumn = sides.length > 1 ? [textColumn("Build", "build")] : [];
    const traffic = [...groups(levels.filter((row) => row.bytes != null || row.hit_rate != null), (row) => row.level).values()].flat();
    const lacking = levels.find((row) => row.missing)?.missing;
    return [
      kernels.length === 1 && quiet("Kernel ", html("code", {}, longName(names.at(-1)))),
      limits.filter((row) => row.sentence).map((row) => html("p", { class: "note diagnosis" }, sides.length > 1 && html("b", {}, `${row.build}: `), row.sentence)),
      drawn.length > 0
        ? chooser("roofline.level", "Level", drawn.map(([level, [row]]) => [level, row.level_title]), (level) => rooflineChart(sides, kernels, names, level))
        : levels.length > 0 && quiet("No point on the roofline: ", lacking ? `it lacks ${clipped(lacking, 160)}.` : "it does no floating-point arithmetic."),
      levels[0]?.not_counted && quiet(`Not collected, so not counted: ${levels[0].not_counted} arithmetic.`),
      dataTable("traffic", traffic, [
        textColumn("Memory", "level_title"), ...buildColumn, numberColumn("Bytes a launch", "bytes", size),
        numberColumn("GB/s", "gb_per_s", (value) => inUnit(value)), leading(numberColumn("Of its roof", "percent_of_bandwidth", overRoof)),
        numberColumn("Hit rate", "hit_rate", (value) => (value == null ? "" : percent(value))), numberColumn("FLOPs a byte", "intensity", (value) => inUnit(value)),
      ]),
      dataTable("occupancy", limits.filter((row) => row.possible != null).map(({ of, ...row }) => row), [
        ...buildColumn, numberColumn("Waves achieved", "achieved"), numberColumn("Possible", "possible"),
        numberColumn("A compute unit holds", "most"), textColumn("Limiter", "limiter"),
      ]),
      peakBars(sides, names),
    ];
  };
  const options = kernels.map((names, index) => [String(index), short.get(names.at(-1))]);
  return options.length > 0 && chooser("limits.kernel", "Kernel", options, (index) => ofOne(kernels[index]));
}

function counterDiffs(cell) {
  const blocks = groups(where("counter_diffs", "cell", cell.cell), (row) => row.block);
  const labelled = (text, rows) => `${text} (${rows.filter((row) => row.direction).length} changed)`;
  const [, , ratioColumn, intervalColumn] = diffColumns(cell);
  const value = (one) => inUnit(one);
  const table = (rows) => dataTable("counters", rows, [
    textColumn("Metric", "metric", (row) => (row.lead ? html("b", {}, row.metric) : row.metric)),
    textColumn("Unit", "unit"), { ...numberColumn(cell.baseline_build, "baseline", value), id: "baseline" },
    { ...numberColumn(cell.candidate_build, "candidate", value), id: "candidate" },
    ratioColumn, intervalColumn, stateColumn("Verdict", "change"), textColumn("Better", "better"),
    proseColumn("Not collected", "missing"),
  ]);
  const ofBlock = (block) => {
    const kernels = [...groups(blocks.get(block), (row) => row.name)];
    const names = shortNames(kernels.map(([name]) => name), 60);
    const options = kernels.map(([name, own], index) => [String(index), labelled(names.get(name), own)]);
    const total = blocks.get(block)[0].kernels;
    return [
      chooser(`counters.${block}.kernel`, "Kernel", options, (index) => table(kernels[index][1])),
      total > kernels.length && quiet(prose(`For ${count(kernels.length)} of ${counted(total, "kernel")}; \`profmatrix compare --format csv\` has all.`)),
    ];
  };
  const options = [...blocks].map(([block, rows]) => [block, labelled(rows[0].title, rows)]);
  return options.length > 0 && chooser("counters.block", "Block", options, ofBlock);
}
