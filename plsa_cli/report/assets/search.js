// The search box, for words by spelling or stem, and documents by name, title or excerpt.

const searchBox = document.getElementById("search");
const matches = document.getElementById("matches");
const MOST_MATCHES = 6;
const foldedLists = new Map();

const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase().replace(/\s+/g, " ").trim();

function foldedOnce(strings = []) {
  if (strings.length && !foldedLists.has(strings)) foldedLists.set(strings, strings.map(fold));
  return foldedLists.get(strings) ?? [];
}

// Each try is a list of strings and a test. Matches come in order of try, and then of id.
function allMatches(tries, first = []) {
  const found = new Set(first);
  for (const [strings, test] of tries) foldedOnce(strings).forEach((text, id) => text && test(text) && found.add(id));
  return [...found];
}

// As `plsa topics --word` does: as written, or else by its stem. A spelling that the corpus lacks is stemmed
// by the endings that the corpus's own spellings lost.
function wordNamed(typed) {
  const written = typed.normalize("NFKC").toLowerCase();
  const withStem = (stem) => words.names.findIndex((name, w) => (words.stems[w] || name) === stem);
  const tries = [() => words.names.indexOf(typed), () => words.names.indexOf(written)];
  if (words.spellings) tries.push(() => words.spellings.findIndex((all) => all.split(" ").includes(written)));
  for (const [ending, replacement] of data.endings) {
    const base = written.slice(0, written.length - ending.length) + replacement;
    if (written.endsWith(ending)) tries.push(() => withStem(base), () => words.names.indexOf(base));
  }
  for (const attempt of tries) if (attempt() >= 0) return [attempt()];
  return [];
}

function search(typed) {
  const query = fold(typed);
  const parts = query.split(" ");
  const hasAll = (text) => parts.every((part) => text.includes(part));
  const tests = [(text) => text === query, (text) => text.startsWith(query), (text) => text.includes(query), hasAll];
  const over = (...lists) => tests.flatMap((test) => lists.map((strings) => [strings, test]));
  return {
    word: allMatches(over(words.labels, words.names), wordNamed(typed)),
    document: allMatches([...over(documents.names, documents.titles), [documents.excerpts, hasAll]]),
  };
}

// Titles repeat, so a row also has the name or the id.
const MATCH_ROWS = {
  word: (w) => wordRow(w, wordLabel(w) === words.names[w] ? wordReach(w) : `${words.names[w]} · ${wordReach(w)}`),
  document: (d) => {
    const aside = documents.titles?.[d] ? documents.names[d] : documentExcerpt(d);
    return row("document", d, body(line(documentLabel(d)), aside && corpusText("span", "note aside", aside)));
  },
};

function matchGroup(kind, ids) {
  const title = element("p", { class: "kicker" }, `${capitalised(nouns[kind])}s`);
  const more = ids.length > MOST_MATCHES && `${MOST_MATCHES} of ${ids.length.toLocaleString("en")} matches; type more to narrow them.`;
  const rows = ids.slice(0, MOST_MATCHES).map(MATCH_ROWS[kind]);
  return ids.length ? [title, ...rows, ...(more ? [element("p", { class: "note" }, more)] : [])] : [];
}

function showMatches() {
  const typed = searchBox.value.trim();
  if (!fold(typed)) return openMatches(false);
  const shown = Object.entries(search(typed)).flatMap(([kind, ids]) => matchGroup(kind, ids));
  const nothing = element("p", { class: "note" }, `No ${nouns.word} or ${nouns.document} on this page matches.`);
  const limits = Object.keys(NAMED).map(heldPart).filter(Boolean).map((text) => element("p", { class: "note" }, text));
  matches.replaceChildren(...(shown.length ? shown : [nothing]), ...limits);
  options().forEach((option, i) => Object.assign(option, { id: `match-${i}`, role: "option", tabIndex: -1 }));
  openMatches(true);
  activate(0);
}

const options = () => [...matches.querySelectorAll("a")];

function openMatches(isOpen) {
  matches.hidden = !isOpen;
  searchBox.ariaExpanded = isOpen;
}

function activate(place) {
  const all = options();
  const active = all.at(place % all.length);
  for (const option of all) option.ariaSelected = option === active;
  searchBox.setAttribute("aria-activedescendant", active?.id ?? "");
  active?.scrollIntoView({ block: "nearest" });
}

function onSearchKey(event) {
  // While Chinese is being composed, these keys belong to the input method.
  if (event.isComposing || matches.hidden) return;
  const place = options().findIndex((option) => option.ariaSelected === "true");
  const action = {
    ArrowDown: () => activate(place + 1),
    ArrowUp: () => activate(place - 1),
    Enter: () => options()[place]?.click(),
    Escape: () => openMatches(false),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

function startSearch() {
  searchBox.parentElement.hidden = false;
  for (const name of ["input", "focus", "click"]) searchBox.addEventListener(name, showMatches);
  searchBox.addEventListener("keydown", onSearchKey);
  searchBox.addEventListener("blur", () => openMatches(false));
  // The box keeps the focus, or the matches would close before the click landed.
  matches.addEventListener("mousedown", (event) => event.preventDefault());
  matches.addEventListener("click", () => openMatches(false));
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === searchBox || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    searchBox.focus();
    searchBox.select();
  });
}
