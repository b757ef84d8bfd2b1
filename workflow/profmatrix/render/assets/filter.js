// Which rows of a table a filter keeps. It goes by the words on the screen.

const plainText = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();
const withoutValues = (text) => text.replace(/\d+/g, "0");

// Gives a function from the filter to the rows. A number is matched whole, other text in part.
function rowFilter(rows, columns) {
  let shown;
  const cellsOf = (row, isNumber) => columns.filter((column) => (column.style === "number") === isNumber)
    .map((column) => plainText(html("td", {}, (column.show ?? column.value)(row)).textContent));

  // Words that stand together in some cell are one term, as in "wall time" and "GPU 0".
  function termsOf(filter) {
    const terms = [];
    for (const part of filter.split(" ")) {
      const joined = `${terms.at(-1)} ${part}`;
      const isPhrase = terms.length > 0 && shown.some(({ shapes }) => shapes.includes(withoutValues(joined)));
      terms.splice(terms.length - isPhrase, 1, isPhrase ? joined : part);
    }
    return terms;
  }

  function matcher(term) {
    const pattern = new RegExp(term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") + (/ \d+$/.test(term) ? "(?!\\d)" : ""));
    return ({ texts, numbers }) => pattern.test(texts) || numbers.includes(term);
  }

  return (filter) => {
    if (!plainText(filter)) return [...rows];
    shown ??= rows.map((row) => {
      const [texts, numbers] = [cellsOf(row, false).join("\n"), cellsOf(row, true)];
      return { row, texts, numbers, shapes: withoutValues([texts, ...numbers].join("\n")) };
    });
    const matchers = termsOf(plainText(filter)).map(matcher);
    return shown.filter((cells) => matchers.every((matches) => matches(cells))).map(({ row }) => row);
  };
}
