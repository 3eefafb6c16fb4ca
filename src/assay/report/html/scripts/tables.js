// A table that holds one page of its rows, and is one Tab stop in which the arrow keys move.

const CONTROLS = "a, button";

class PagedTable {
  constructor(section, { size, head, row, empty }) {
    Object.assign(this, { size, head, row, empty, items: [], page: 0 });
    this.table = section.querySelector("table");
    this.pager = section.querySelector(".pager");
    this.table.addEventListener("keydown", (event) => this.move(event));
    this.table.addEventListener("focusin", ({ target }) => this.enterAt(target));
  }

  show(items = this.items, page = this.page) {
    Object.assign(this, { items, page });
    const from = page * this.size;
    const shown = items.slice(from, from + this.size);
    const body = make("tbody", {}, shown.length ? shown.map(this.row) : this.empty?.());
    fill(this.table, make("thead", {}, this.head()), body);
    const focused = this.table.contains(document.activeElement) && document.activeElement;
    this.enterAt(focused || body.querySelector("[aria-current]") || body.querySelector(CONTROLS));
    fill(this.pager, items.length > this.size && [
      make("span.quiet", {}, `${number(from + 1)}–${number(from + shown.length)} of ${number(items.length)}`),
      this.turner("Previous", page - 1),
      this.turner("Next", page + 1),
    ]);
  }

  /** Turns to the page with `item`, if there is one. */
  reveal(item) {
    const index = this.items.indexOf(item);
    this.show(this.items, index < 0 ? this.page : Math.floor(index / this.size));
  }

  turner(label, page) {
    const exists = page >= 0 && page * this.size < this.items.length;
    const turn = () => {
      if (!exists) return;
      this.show(this.items, page);
      this.table.parentElement.scrollTop = 0;
      this.table.rows[0].scrollIntoView({ block: "nearest" });
    };
    // Not `disabled`, which would drop the focus on the last page.
    return button("", { "data-key": label, "aria-disabled": !exists, onclick: turn }, label);
  }

  enterAt(entry) {
    for (const control of this.table.querySelectorAll(CONTROLS)) control.tabIndex = control === entry ? 0 : -1;
  }

  move(event) {
    const cell = event.target.closest("td, th");
    if (!cell || event.altKey || event.ctrlKey || event.metaKey) return;
    const row = cell.parentElement;
    const across = [...row.cells];
    const down = [...this.table.rows].map((other) => other.cells[cell.cellIndex]);
    const candidates = {
      ArrowRight: across.slice(cell.cellIndex + 1),
      ArrowLeft: across.slice(0, cell.cellIndex).reverse(),
      ArrowDown: down.slice(row.rowIndex + 1),
      ArrowUp: down.slice(0, row.rowIndex).reverse(),
      Home: down.slice(1),
      End: down.toReversed(),
    }[event.key];
    if (!candidates) return;
    event.preventDefault();
    candidates.map((other) => other?.querySelector(CONTROLS)).find(Boolean)?.focus();
  }
}

const targetTitle = (target) => target.name ?? "(no target)";
const targetCell = (target, content) => make("td.result", { "data-target": targetTitle(target) }, content);
const absentCell = (target) => targetCell(target, make("span.absent", { role: "img", "aria-label": "no result" }, "·"));

const NAME_WIDTH = 170;
const CELL_GAP = 6;
const [NARROWEST_CELL, WIDEST_CELL] = [74, 100];

/** Keeps every target on the screen: the columns narrow, and then each row's cells wrap beneath its name. */
function fitColumns() {
  const overview = find("#overview");
  overview.style.setProperty("--targets", targets.length);
  new ResizeObserver(() => requestAnimationFrame(() => {
    const room = Math.floor((overview.offsetWidth - NAME_WIDTH) / targets.length) - CELL_GAP;
    overview.classList.toggle("stacked", room < NARROWEST_CELL && targets.length > 2);
    overview.style.setProperty("--cell", `${Math.max(NARROWEST_CELL, Math.min(room, WIDEST_CELL))}px`);
  })).observe(overview);
}
