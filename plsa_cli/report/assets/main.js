const detail = document.getElementById("detail");
const VIEWS = { topic: topicView, word: wordView, document: documentView };
// The selection is brought into view unless at least this much of its top is.
const LEAST_VISIBLE = 240;
let selection;

function show(next) {
  selection = next;
  const parts = selection.id < 0 ? missingView(selection) : VIEWS[selection.kind](selection.id);
  detail.replaceChildren(...parts.filter(Boolean));
  sortList();
  markList(selection);
  markMap(selection);
}

function revealDetail() {
  const { top } = detail.getBoundingClientRect();
  if (top < 0 || top > innerHeight - LEAST_VISIBLE) detail.scrollIntoView();
}

function followAddress() {
  const staysInList = table.contains(document.activeElement);
  show(readAddress());
  recordView(selection);
  if (!staysInList) detail.focus({ preventScroll: true });
  revealDetail();
}

document.documentElement.classList.add("live");
startSearch();
startSorting(() => recordView(selection));
startList((id) => {
  show({ kind: "topic", id });
  recordView(selection);
});
addEventListener("hashchange", followAddress);
// A link to what is already selected changes no address, but should still lead to it.
addEventListener("click", (event) => {
  if (event.target.closest("a")?.getAttribute("href") === location.hash) followAddress();
});
show(readAddress());
if (location.hash) detail.scrollIntoView();
