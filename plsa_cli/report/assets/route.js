// The selection lives in the address, by name, so that a link restores it and Back undoes it.

const SORTS = ["topic", "-topic", "share", "-share", "coherence", "-coherence", "stability", "-stability"];
const NAMED = { word: words.names, document: documents.names };

// How things are shown, which stays as it is from one selection to the next.
const view = { stop: 0, sort: "topic" };

function linkTo({ kind, id, name }) {
  const query = new URLSearchParams({ [kind]: name ?? NAMED[kind]?.[id] ?? id });
  // Two documents may have one name.
  if (kind === "document" && id >= 0 && documents.names.indexOf(documents.names[id]) !== id) query.set("at", id);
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

// Takes up the view that the address has, and returns its selection. An id of -1 is not on this page.
function readAddress() {
  const query = new URLSearchParams(location.hash.slice(1));
  // A fresh link keeps the view. An entry that Back leads to has all of its own.
  if (history.state) Object.assign(view, { stop: 0, sort: "topic" });
  if (query.has("relevance")) view.stop = Math.max(0, data.relevances.indexOf(Number(query.get("relevance"))));
  if (SORTS.includes(query.get("sort"))) view.sort = query.get("sort");
  const kind = ["topic", "word", "document"].find((key) => query.has(key));
  if (!kind) return { kind: "topic", id: 0 };
  const name = query.get(kind);
  if (kind === "topic") return { kind, name, id: topics.findIndex((_, z) => String(z) === name) };
  const at = query.get("at");
  return { kind, name, id: /^\d+$/.test(at) && NAMED[kind][at] === name ? Number(at) : NAMED[kind].indexOf(name) };
}
