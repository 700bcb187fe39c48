// The list is drawn with the page. This sorts it, marks the selection and gives it keys.

const table = document.getElementById("list");
const tableRows = [...table.tBodies[0].rows];
const sortHeaders = [...table.querySelectorAll("[data-sort]")];
const linkOf = (tableRow) => tableRow.querySelector("a");
let sortedBy = "topic";

function sortList() {
  if (sortedBy === view.sort) return;
  sortedBy = view.sort;
  const isDescending = view.sort.startsWith("-");
  const key = isDescending ? view.sort.slice(1) : view.sort;
  const sign = isDescending ? -1 : 1;
  const valueOf = (z) => (key === "topic" ? z : topics[z][key]);
  const order = [...topics.keys()].sort((a, b) => sign * (valueOf(a) - valueOf(b)));
  table.tBodies[0].append(...order.map((z) => tableRows[z]));
  const direction = isDescending ? "descending" : "ascending";
  for (const header of sortHeaders) header.ariaSort = header.dataset.sort === key ? direction : null;
}

// The list is one stop for Tab, however long it is.
function markList({ kind, id }) {
  const chosen = kind === "topic" ? tableRows[id] : undefined;
  const stop = chosen ?? table.tBodies[0].rows[0];
  for (const tableRow of tableRows) {
    tableRow.classList.toggle("chosen", tableRow === chosen);
    linkOf(tableRow).ariaCurrent = tableRow === chosen ? "true" : null;
    linkOf(tableRow).tabIndex = tableRow === stop ? 0 : -1;
  }
  if (chosen) revealInList(chosen);
}

// scrollIntoView would move the page too.
function revealInList(tableRow) {
  const scroller = table.parentElement;
  const highest = tableRow.offsetTop - table.tHead.offsetHeight;
  const lowest = tableRow.offsetTop + tableRow.offsetHeight - scroller.clientHeight;
  scroller.scrollTop = Math.min(highest, Math.max(lowest, scroller.scrollTop));
}

function startSorting(onSort) {
  for (const header of sortHeaders) {
    const key = header.dataset.sort;
    // A first click puts the topics' numbers in rising order, and a measure in falling order.
    const firstSort = key === "topic" ? key : `-${key}`;
    const secondSort = key === "topic" ? `-${key}` : key;
    header.replaceChildren(element("button", { type: "button" }, header.textContent));
    header.addEventListener("click", () => {
      view.sort = view.sort === firstSort ? secondSort : firstSort;
      sortList();
      table.parentElement.scrollTop = 0;
      onSort();
    });
  }
}

function startList(onStep) {
  tableRows.forEach((tableRow, z) => {
    tableRow.addEventListener("click", (event) => {
      if (!event.target.closest("a")) linkOf(tableRow).click();
    });
    tableRow.addEventListener("keydown", (event) => stepFrom(tableRow, event, onStep));
    pointTogether(tableRow, circles[z]);
    pointTogether(circles[z], tableRow);
  });
}

function stepFrom(tableRow, event, onStep) {
  const rowForKey = {
    ArrowUp: tableRow.previousElementSibling,
    ArrowDown: tableRow.nextElementSibling,
    Home: tableRow.parentElement.firstElementChild,
    End: tableRow.parentElement.lastElementChild,
  };
  const next = rowForKey[event.key];
  if (!next) return;
  event.preventDefault();
  linkOf(next).focus({ preventScroll: true });
  onStep(tableRows.indexOf(next));
  revealOnScreen(next);
}

// The list may itself be partly off the screen, or under the masthead.
function revealOnScreen(tableRow) {
  const { top, bottom } = tableRow.getBoundingClientRect();
  const mastheadBottom = Math.max(0, document.querySelector(".masthead").getBoundingClientRect().bottom);
  const overhangBelow = Math.max(0, Math.ceil(bottom - innerHeight));
  scrollBy(0, Math.min(top - mastheadBottom, overhangBelow));
}

// While the pointer is over `source`, its `twin` is marked too.
function pointTogether(source, twin) {
  source.addEventListener("pointerenter", () => twin.classList.add("pointed"));
  source.addEventListener("pointerleave", () => twin.classList.remove("pointed"));
}
