// Numbers and names as people read them. The rules are those of units.py and names.py.

const { MISSING, TIME_STEPS, BYTE_STEPS, LARGE_STEPS } = $UNITS;
const HIDDEN = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]/g;
const numberFormats = [];

// toFixed rounds the exact binary value, as Python does; NumberFormat only adds the commas.
function fixed(value, decimals) {
  const options = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return (numberFormats[decimals] ??= new Intl.NumberFormat("en-US", options)).format(value.toFixed(decimals));
}

function threeDigits(value) {
  const rounded = Math.abs(Number(value.toPrecision(3)));
  return fixed(value, Math.min(Math.max(rounded ? 2 - Math.floor(Math.log10(rounded)) : 0, 0), 20));
}

function count(value) {
  if (value == null) return MISSING;
  return Number.isInteger(value) || Math.abs(value) >= 100 ? fixed(value, 0) : threeDigits(value);
}

function scaled(value, steps) {
  if (value == null) return MISSING;
  const [scale, name] = steps.find(([step]) => Math.abs(value) / step < 999.5) ?? steps.at(-1);
  return `${count(value / scale)} ${name}`.trim();
}

function number(value) {
  const size = Math.abs(value);
  if (size >= 1e18 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  return size >= 999999.5 ? scaled(value, LARGE_STEPS) : count(value);
}

const duration = (ns) => scaled(ns, TIME_STEPS);
const size = (bytes) => scaled(bytes, BYTE_STEPS);
const counted = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

function percent(value) {
  if (value == null) return MISSING;
  return value > 0 && value < 0.05 ? "<0.1%" : `${fixed(value, 1)}%`;
}

function ratio(value) {
  if (value == null) return MISSING;
  return `${value >= 0.1 && value < 10 ? fixed(value, 3) : number(value)}×`;
}

function interval({ ci_low: low, ci_high: high }) {
  if (low == null) return "";
  if (low === high) return "exact";
  return `${ratio(low).slice(0, -1)}–${high == null ? "∞" : ratio(high).slice(0, -1)}`;
}

function inUnit(value, unit) {
  if (value == null) return MISSING;
  if (unit === "ns") return duration(value);
  if (unit === "bytes") return size(value);
  if (unit === "%") return percent(value);
  return [null, undefined, "", "count", "ratio"].includes(unit) ? number(value) : `${number(value)} ${unit}`;
}

const signed = (value, unit) => (value > 0 ? "+" : "") + inUnit(value, unit);

function visible(text) {
  return text.replace(HIDDEN, (found) => {
    const code = found.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

function clipped(text, width) {
  return text.length <= width ? text : `${text.slice(0, Math.max(width - 1, 0))}…`;
}

// Without arguments, then templates, then namespaces, as far as it takes to fit.
function shortName(name, width) {
  name = visible(name ?? "");
  if (name.length <= width) return name;
  name = name.replaceAll("(anonymous namespace)::", "").replace(/^void /, "");
  for (const depth of [99, 2, 1, 0]) {
    if (name.length > width) name = folded(name, depth) ?? name;
  }
  while (name.length > width && /^\w+::/.test(name)) name = name.replace(/^\w+::/, "");
  return clipped(name, width);
}

// Names that would look alike when shortened show where they start to differ.
function shortNames(names, width) {
  const result = new Map();
  for (const [short, group] of groups(new Set(names), (name) => shortName(name, width))) {
    const head = shortName(group.sort()[0], Math.floor(width * 0.6)).split("…")[0];
    const room = width - head.length - 1;
    group.forEach((name, index) => {
      const shared = Math.max(sharedLength(name, group[index - 1]), sharedLength(name, group[index + 1]));
      const start = Math.min(shared - Math.floor(room / 3), name.length - room);
      result.set(name, start > 0 ? `${head}…${clipped(visible(name.slice(start)), room)}` : short);
    });
  }
  return result;
}

function sharedLength(one, other = "") {
  let length = 0;
  while (length < one.length && one[length] === other[length]) length++;
  return length;
}

function folded(name, depth) {
  const opened = [];
  let kept = "";
  for (const [token] of name.matchAll(/\boperator\s*(?:\(\)|<=>|<<=?|>>=?|[<>]=?|->)|->|\w+|[^]/g)) {
    if (token === "<" || token === "(") opened.push(kept.length + 1);
    if (token === ">" || token === ")") {
      const start = opened.pop();
      if (start === undefined) return null;
      const isArguments = token === ")" && !opened.length;
      if (kept.length > start && (isArguments || opened.length >= depth)) kept = `${kept.slice(0, start)}…`;
    }
    kept += token;
  }
  return opened.length ? null : kept;
}

const paramsOf = (row) => JSON.parse(row.params ?? "{}");
const pairsLabel = (values) => Object.entries(values).map(([key, value]) => `${key}=${value}`).join(" ");
const cellLabel = (row) => `${row.program} ${pairsLabel(paramsOf(row))}`.trim();

function shellWord(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

// Round values within a range, about `wanted` of them.
function ticks(low, high, wanted, smallestStep = 0) {
  const rough = Math.max((high - low) / wanted, smallestStep);
  if (!(rough > 0)) return [low];
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}
