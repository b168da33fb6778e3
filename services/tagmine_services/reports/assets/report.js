"use strict";

// Past this many characters of spec, a canvas redraws much faster than SVG.
const LARGEST_SVG_SPEC = 400_000;

async function unpack(block) {
  const bytes = Uint8Array.from(atob(block.querySelector("script").text), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).text();
}

function save(url, name) {
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
}

async function drawFigure(figure) {
  const chart = figure.querySelector(".chart");
  try {
    const spec = await unpack(figure);
    const renderer = spec.length > LARGEST_SVG_SPEC ? "canvas" : "svg";
    // With `ast`, expressions are interpreted: the page's policy forbids eval.
    const { view } = await vegaEmbed(chart, JSON.parse(spec), { ast: true, actions: false, renderer });
    for (const button of figure.querySelectorAll("figcaption button")) {
      const url = () => view.toImageURL(button.value, button.value === "png" ? 3 : 1);
      button.onclick = async () => save(await url(), `${figure.dataset.file}.${button.value}`);
    }
  } catch (error) {
    chart.className = "fault";
    chart.textContent = `This figure could not be drawn: ${error.message}`;
  }
}

class Table {
  constructor(block, columns) {
    this.block = block;
    this.columns = columns;
    this.headers = [...block.querySelectorAll("th")];
    this.names = this.headers.map((header) => header.textContent);
    this.numeric = this.headers.map((header) => header.classList.contains("number"));
    this.pageSize = Number(block.dataset.rowsPerPage);
    this.order = [...columns[0].keys()];
    [this.search, this.status, this.previous, this.next, this.save] = block.querySelector(".tools").children;

    this.search.oninput = () => this.filter();
    this.previous.onclick = () => this.show(this.start - this.pageSize);
    this.next.onclick = () => this.show(this.start + this.pageSize);
    this.save.onclick = () => this.saveRows();
    block.querySelector("tbody").onclick = ({ target: cell }) =>
      cell.classList.toggle("whole", cell.scrollWidth > cell.clientWidth);
    this.headers.forEach((header, index) => (header.onclick = () => this.sort(index)));
    this.filter();
  }

  /** Return a test of rows: a comparison such as `q<0.05`, or else text to find in any cell. */
  test(term) {
    const [, name, operator, wanted] = term.match(/^(.+?)(<=|>=|<|>|=)(.+)$/) ?? [];
    const index = this.names.findIndex((header) => header.toLowerCase() === name);
    const cells = this.columns[index];
    if (!cells) return (row) => this.columns.some((column) => column[row].toLowerCase().includes(term));
    if (!this.numeric[index]) return (row) => operator === "=" && cells[row].toLowerCase() === wanted;
    const sign = (row) => ({ "-1": "<", 0: "=", 1: ">" })[Math.sign(parseFloat(cells[row]) - wanted)];
    return (row) => operator.includes(sign(row));
  }

  filter() {
    const query = this.search.value.trim().toLowerCase();
    const terms = query.replace(/\s*([<>=]+)\s*/g, "$1").split(/,?\s+/);
    const tests = terms.filter(Boolean).map((term) => this.test(term));
    const found = this.order.filter((row) => tests.every((test) => test(row)));
    // Whoever types Rho wants Rho before Rhoa and Arhgap1.
    const isExact = (row) => query && this.columns.some((column) => column[row].toLowerCase() === query);
    this.rows = [...found.filter(isExact), ...found.filter((row) => !isExact(row))];
    this.show(0);
  }

  sort(index) {
    const descending = this.headers[index].ariaSort === "ascending";
    this.headers.forEach((header) => (header.ariaSort = null));
    this.headers[index].ariaSort = descending ? "descending" : "ascending";
    const cells = this.columns[index];
    const compare = this.numeric[index] ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    const emptyLast = (a, b) => (cells[a] === "") - (cells[b] === "");
    this.order.sort((a, b) => emptyLast(a, b) || compare(cells[a], cells[b]) * (descending ? -1 : 1));
    this.filter();
  }

  show(start) {
    const shown = this.rows.slice(start, start + this.pageSize);
    const body = this.block.querySelector("tbody");
    body.replaceChildren();
    for (const row of shown) {
      const line = body.insertRow();
      this.columns.forEach((column, index) => {
        Object.assign(line.insertCell(), { textContent: column[row], className: this.headers[index].className });
      });
    }
    const [first, last, total] = [start + 1, start + shown.length, this.rows.length].map((n) => n.toLocaleString("en"));
    this.status.textContent = shown.length ? `${first}–${last} of ${total}` : "No rows";
    this.previous.disabled = start === 0;
    this.next.disabled = start + this.pageSize >= this.rows.length;
    this.start = start;
  }

  saveRows() {
    const quoted = (cell) => (/["\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
    const lines = [this.names, ...this.rows.map((row) => this.columns.map((column) => column[row]))];
    const text = lines.map((cells) => cells.map(quoted).join("\t") + "\n");
    save(URL.createObjectURL(new Blob(text)), `${this.block.dataset.file}.tsv`);
  }
}

async function main() {
  for (const block of document.querySelectorAll(".table")) new Table(block, JSON.parse(await unpack(block)));
  for (const figure of document.querySelectorAll("figure")) await drawFigure(figure);
  document.body.dataset.ready = "true";
}

main();
