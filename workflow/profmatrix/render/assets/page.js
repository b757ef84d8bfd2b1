// Elements, addresses, the tooltip and the embedded data. Text only ever enters as text nodes.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value, { passive: false });
    else if (value != null && value !== false) element.setAttribute(name, visible(String(value)));
  }
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (child != null && child !== false) element.append(visible(String(child)));
  }
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function replace(element, ...children) {
  element.replaceChildren();
  return filled(element, {}, children);
}

// A message, with its `words in backticks` as code.
const prose = (text) => (text ?? "").split(/(?<![\w`])`([^`\n]+)`(?![\w`])/).map((part, index) => (index % 2 ? html("code", {}, part) : part));
const quiet = (...children) => html("p", { class: "quiet" }, children);
const button = (label, onclick, name) => html("button", { type: "button", onclick, "aria-label": name }, label);
const link = (view, values, ...children) => html("a", { href: address(view, values) }, children);

// A heading and its content, or nothing where there is no content.
function section(title, ...content) {
  const parts = content.flat(Infinity).filter(Boolean);
  return parts.length > 0 && html("section", {}, html("h2", {}, title), parts);
}

// Puts a row of buttons before `content`, one for each section. The address keeps the choice as `at`.
function withContents(content) {
  const sections = content.flat(Infinity).filter((part) => part?.localName === "section");
  const buttons = sections.map((part) => {
    const heading = part.firstChild;
    heading.tabIndex = -1;
    heading.dataset.at = heading.textContent;
    return button(heading.textContent.replace(/(: .*)?, from /, " · "), () => {
      remember({ at: heading.textContent });
      goToSection();
    });
  });
  return [buttons.length > 3 && html("nav", { class: "controls contents", "aria-label": "Sections" }, buttons), content];
}

function goToSection() {
  const heading = [...document.querySelectorAll("[data-at]")].find(({ dataset }) => dataset.at === setting("at"));
  heading?.focus({ preventScroll: true });
  heading?.scrollIntoView();
}

function badge(state, text = state) {
  const sign = { timeout: "✕", skipped: "–", ok: "✓", higher: "↑", lower: "↓", "no value": "–" }[state] ?? word(state);
  return state && html("span", { class: `badge ${state}` }, html("span", { "aria-hidden": true }, sign), " ", text);
}

// A drop-down whose choice is part of the address; `draw` makes what goes below it.
function chooser(key, label, options, draw) {
  const chosen = options.find(([value]) => value === setting(key)) ?? options[0];
  const body = html("div", {}, draw(chosen[0]));
  const onchange = ({ target }) => {
    remember({ [key]: target.value });
    replace(body, draw(target.value));
  };
  const choices = options.map(([value, text]) => html("option", { value, selected: value === chosen[0] }, text));
  const control = html("label", {}, label, " ", html("select", { onchange }, choices));
  return [options.length > 1 && html("div", { class: "controls" }, control), body];
}

// Calls `draw(width)` when the element is first laid out, and whenever its width changes.
function fitted(element, draw) {
  let drawn = 0;
  new ResizeObserver(() => requestAnimationFrame(() => {
    const width = element.clientWidth;
    if (width && width !== drawn) draw((drawn = width));
  })).observe(element);
  return element;
}

function address(view, values = {}) {
  const given = Object.entries(values).filter(([, value]) => value != null && value !== "");
  return `#${view}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

function currentAddress() {
  const [view, ...query] = location.hash.slice(1).split("?");
  return { view, values: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

const setting = (key) => currentAddress().values[key];

// Puts a view's state in the address, without a step in the browser's history.
function remember(changes) {
  const { view, values } = currentAddress();
  rewriteEntry(history.state, address(view, { ...values, ...changes }));
}

function rewriteEntry(state, hash) {
  try {
    history.replaceState(state, "", hash);
  } catch {
    // Some previews, such as sandboxed frames, forbid it; the view works all the same.
  }
}

const tooltip = document.getElementById("tooltip");

function showTooltip(event, title, ...lines) {
  replace(tooltip, html("code", {}, clipped(title, 500)), lines.filter(Boolean).map((line) => html("div", {}, line)));
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const below = event.clientY + 16;
  tooltip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - width - 20), 4)}px`;
  tooltip.style.top = `${below + height < innerHeight ? below : event.clientY - height - 10}px`;
}

function hideTooltip() {
  tooltip.hidden = true;
}

const withTooltip = (...lines) => ({ onpointermove: (event) => showTooltip(event, ...lines), onpointerleave: hideTooltip });

const hasBlock = (name) => document.getElementById(`data-${name}`) !== null;

async function readBlock(name) {
  const { type, textContent } = document.getElementById(`data-${name}`);
  if (type === "application/json") return JSON.parse(textContent);
  const binary = atob(textContent);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

let columnsByTable;
const tables = new Map();
const indexes = new Map();

async function loadTables() {
  columnsByTable ??= await readBlock("tables");
}

function all(table) {
  if (!tables.has(table)) {
    const columns = Object.entries(columnsByTable[table]);
    tables.set(table, (columns[0]?.[1] ?? []).map((_, index) => {
      const row = {};
      for (const [name, values] of columns) row[name] = values[index];
      return row;
    }));
  }
  return tables.get(table);
}

function groups(rows, keyOf) {
  const result = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    if (result.has(key)) result.get(key).push(row);
    else result.set(key, [row]);
  }
  return result;
}

function where(table, column, value) {
  const key = `${table}.${column}`;
  if (!indexes.has(key)) indexes.set(key, groups(all(table), (row) => row[column]));
  return indexes.get(key).get(value) ?? [];
}

const ofRun = (table, id) => where(table, "run_id", id);
const runOf = (id) => ofRun("runs", id)[0];

// Builds of the same bytes share a run. This is the run as that of the cell that `wanted` describes.
function runAs(id, wanted) {
  const run = runOf(id);
  const fits = (owner) => ["build", "program", "params"].every((key) => (wanted[key] ?? owner[key]) === owner[key]);
  return run && { ...run, ...run.owners?.find(fits) };
}

const runAddress = ({ run_id: id, build, program, params }) => (runOf(id).owners ? { id, build, program, params } : { id });
const word = (key) => where("words", "key", key)[0]?.word ?? key;
