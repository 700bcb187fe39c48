// The selection lives in the address, by name, so that a link restores it and Back undoes it.

// A selection is a `kind` of thing and its `id`, which is -1 for a `name` that is not on this page.
const KINDS = ["topic", "word", "document"];
const SORTS = ["topic", "-topic", "share", "-share", "coherence", "-coherence", "stability", "-stability"];
const NAMED = { word: words.names, document: documents.names };

// How things are shown, which stays as it is from one selection to the next: the slider's stop, and the
// column that the list is sorted by.
const DEFAULT_VIEW = { stop: 0, sort: "topic" };
const view = { ...DEFAULT_VIEW };

function linkTo({ kind, id, name }) {
  const query = new URLSearchParams({ [kind]: name ?? NAMED[kind]?.[id] ?? id });
  if (kind === "document" && id >= 0) {
    // Two documents may have one name. The link to a later one also has its position.
    const firstWithName = documents.names.indexOf(documents.names[id]);
    if (firstWithName !== id) query.set("at", id);
  }
  return `#${query}`;
}

function recordView(selection) {
  const relevance = view.stop ? `&relevance=${data.relevances[view.stop]}` : "";
  const sort = view.sort === "topic" ? "" : `&sort=${view.sort}`;
  recordPlace(linkTo(selection) + relevance + sort);
}

// An entry of the history that has been seen holds how far the page and the list were scrolled.
function recordPlace(address) {
  try {
    history.replaceState({ page: scrollY, list: table.parentElement.scrollTop }, "", address);
  } catch (error) {
    // A sandboxed frame may not rewrite its address, and the page works without that.
    if (error.name !== "SecurityError") throw error;
  }
}

// Takes up the view that the address has, and returns its selection.
function readAddress() {
  const query = new URLSearchParams(location.hash.slice(1));
  takeUpView(query);
  return selectionIn(query);
}

function takeUpView(query) {
  // A fresh link keeps the view. An entry that Back leads to has all of its own.
  if (history.state) Object.assign(view, DEFAULT_VIEW);
  if (query.has("relevance")) {
    const stop = data.relevances.indexOf(Number(query.get("relevance")));
    view.stop = Math.max(0, stop);
  }
  if (SORTS.includes(query.get("sort"))) view.sort = query.get("sort");
}

function selectionIn(query) {
  const kind = KINDS.find((key) => query.has(key));
  if (!kind) return { kind: "topic", id: 0 };
  const name = query.get(kind);
  if (kind === "topic") return { kind, name, id: topics.findIndex((_, z) => String(z) === name) };
  const position = query.get("at");
  const isAtPosition = /^\d+$/.test(position) && NAMED[kind][position] === name;
  return { kind, name, id: isAtPosition ? Number(position) : NAMED[kind].indexOf(name) };
}
