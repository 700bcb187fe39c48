// Shows the selection, and starts the page.

const detail = document.getElementById("detail");
const VIEWS = { topic: topicView, word: wordView, document: documentView };
// The selection is brought into view unless at least this much of its top is.
const LEAST_VISIBLE = 240;
// The scroll position is recorded once scrolling has paused for so many milliseconds.
const SCROLL_PAUSE = 200;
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

function restorePlace({ page, list: inList }) {
  table.parentElement.scrollTop = inList;
  scrollTo(0, page);
}

function followAddress() {
  const staysInList = table.contains(document.activeElement);
  const place = history.state;
  show(readAddress());
  if (!staysInList) detail.focus({ preventScroll: true });
  if (place) return restorePlace(place);
  revealDetail();
  recordView(selection);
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
  const address = event.target.closest("a")?.getAttribute("href");
  if (address) recordPlace();
  if (address !== location.hash) return;
  event.preventDefault();
  revealDetail();
});
let recording;
addEventListener("scroll", () => {
  clearTimeout(recording);
  recording = setTimeout(recordPlace, SCROLL_PAUSE);
});
// A pending record must not overwrite the place of the entry that Back has just reached.
addEventListener("popstate", () => clearTimeout(recording));
history.scrollRestoration = "manual";
show(readAddress());
if (history.state) restorePlace(history.state);
else if (location.hash) detail.scrollIntoView();
