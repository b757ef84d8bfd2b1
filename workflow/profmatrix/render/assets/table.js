// Tables that sort and filter. Both choices are kept in the address, under the table's key.

const PAGE_ROWS = 25;
const NAME_WIDTH = 70;
const PROSE_WIDTH = 120;
const collator = new Intl.Collator("en", { numeric: true });

// A column has a `title`, `value(row)` to sort by, and maybe `show(row)`, a `style`,
// `prepare(rows)`, and `leads` to come right after the first where a phone shows only three.
const textColumn = (title, key, show) => ({ title, value: (row) => row[key], show });
const metricColumn = (show) => ({ title: "Metric", value: (row) => word(row.metric), show });
const noteColumn = { ...textColumn("Note", "note", (row) => folding(row.note ?? "", PROSE_WIDTH, undefined, prose)), style: "prose" };
const proseColumn = (title, key) => ({ ...textColumn(title, key, (row) => folding(row[key] ?? "", PROSE_WIDTH)), style: "prose" });
const folding = (text, width, short = clipped(text, width), show = String) =>
  (text.length <= width ? show(text) : html("details", {}, html("summary", {}, show(short)), show(text)));
const leading = (column) => ({ ...column, leads: true });
const stateColumn = (title, key) => leading(textColumn(title, key, (row) => badge(row[key])));
const valueColumn = (title, key) => numberColumn(title, key, (value, row) => inUnit(value, row.unit));

function numberColumn(title, key, format = count) {
  return { title, style: "number", value: (row) => row[key], show: (row) => format(row[key], row) };
}

function nameColumn(title, key = "name") {
  let short;
  const prepare = (rows) => { short = shortNames(rows.map((row) => row[key] ?? ""), NAME_WIDTH); };
  return { ...textColumn(title, key, (row) => longName(row[key] ?? "", short.get(row[key]))), style: "name", prepare };
}

function shareColumn(title, key) {
  return numberColumn(title, key, (value) => [percent(value), meter(value)]);
}

function meter(value) {
  return html("span", { class: "meter" }, html("i", { style: `width:${Math.max(Math.min(value ?? 0, 100), 0)}%` }));
}

function longName(name, short = shortName(name, NAME_WIDTH)) {
  return folding(name, NAME_WIDTH, short);
}

function dataTable(key, rows, allColumns, firstRows = PAGE_ROWS) {
  if (!rows.length) return null;
  const [first, ...others] = allColumns.filter((column) => rows.some((row) => (column.value(row) ?? "") !== ""));
  if (matchMedia("(max-width: 600px)").matches) others.sort((a, b) => !a.leads - !b.leads);
  const columns = [first, ...others];
  columns.forEach((column) => column.prepare?.(rows));
  const idOf = (column) => column.id ?? column.title.toLowerCase();
  let sort = setting(`${key}.sort`) ?? "";
  let filter = setting(`${key}.filter`) ?? "";
  let limit = firstRows;
  const filtered = rowFilter(rows, columns);

  const headings = columns.map((column) => {
    const onclick = () => {
      const [usual, reverse] = column.style === "number" ? ["-", ""] : ["", "-"];
      sort = (sort === usual + idOf(column) ? reverse : usual) + idOf(column);
      remember({ [`${key}.sort`]: sort });
      draw();
    };
    return html("th", { class: column.style, scope: "col" }, button(column.title, onclick));
  });
  const body = html("tbody");
  const foot = html("div", { class: "controls quiet" });
  const oninput = ({ target }) => {
    filter = target.value;
    remember({ [`${key}.filter`]: filter });
    draw();
  };

  function chosenRows() {
    const kept = filtered(filter);
    const by = columns.find((column) => idOf(column) === sort.replace(/^-/, ""));
    const direction = sort.startsWith("-") ? -1 : 1;
    headings.forEach((heading, index) => {
      heading.ariaSort = columns[index] !== by ? null : direction < 0 ? "descending" : "ascending";
    });
    if (!by) return kept;
    const compare = by.style === "number" ? (a, b) => a - b : collator.compare;
    return kept.sort((one, other) => {
      const [a, b] = [by.value(one), by.value(other)];
      return a == null || b == null ? (a == null) - (b == null) : direction * compare(a, b);
    });
  }

  function draw() {
    const kept = chosenRows();
    replace(body, kept.slice(0, limit).map((row) => html("tr", {}, columns.map((column) =>
      html("td", { class: column.style }, (column.show ?? column.value)(row))))));
    const more = () => {
      limit *= 8;
      draw();
    };
    replace(
      foot,
      (kept.length > limit || filter) && `${count(Math.min(limit, kept.length))} of ${counted(rows.length, "row")}`,
      kept.length > limit && button("Show more", more),
      rows[0].of > rows.length && html("span", {}, `The report holds ${count(rows.length)} of ${count(rows[0].of)}.`),
    );
  }

  draw();
  const search = html("input", { type: "search", value: filter, placeholder: "Filter", "aria-label": "Filter rows", oninput });
  return html(
    "div",
    { class: "data-table", "data-key": key },
    (rows.length > 8 || filter) && html("div", { class: "controls" }, search),
    html("div", { class: "scroll" }, html("table", {}, html("thead", {}, html("tr", {}, headings)), body)),
    foot,
  );
}
