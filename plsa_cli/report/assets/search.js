// The search box, for words by spelling or stem, and documents by name, title or excerpt.

const searchBox = document.getElementById("search");
const matches = document.getElementById("matches");
const MOST_MATCHES = 6;
const LONGEST_ENDING = 4;
const SHORTEST_STEM = 3;
const foldedLists = new Map();

const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

function foldedOnce(strings = []) {
  if (strings.length && !foldedLists.has(strings)) foldedLists.set(strings, strings.map(fold));
  return foldedLists.get(strings) ?? [];
}

// Each try is a list of strings and a test. Matches come in order of try, and then of id.
function firstMatches(tries) {
  const found = new Set();
  for (const [strings, test] of tries) {
    const texts = foldedOnce(strings);
    for (let id = 0; id < texts.length && found.size < MOST_MATCHES; id++) {
      if (texts[id] && test(texts[id])) found.add(id);
    }
  }
  return [...found];
}

function search(query) {
  const tests = [(text) => text === query, (text) => text.startsWith(query), (text) => text.includes(query)];
  const over = (...lists) => tests.flatMap((test) => lists.map((strings) => [strings, test]));
  const stemmed = Array.from({ length: LONGEST_ENDING + 1 }, (_, n) => query.slice(0, Math.max(0, query.length - n)))
    .filter((stem) => words.stems && stem.length >= SHORTEST_STEM)
    .flatMap((stem) => [words.stems, words.names].map((strings) => [strings, (text) => text === stem]));
  return {
    word: firstMatches([...over(words.labels, words.names), ...stemmed]),
    document: firstMatches([...over(documents.names, documents.titles), [documents.excerpts, tests[2]]]),
  };
}

function showMatches() {
  const query = fold(searchBox.value.trim());
  if (!query) return openMatches(false);
  const found = search(query);
  const group = (kind, rows) =>
    rows.length ? [element("p", { class: "kicker" }, `${capitalised(nouns[kind])}s`), ...rows] : [];
  const shown = [
    ...group("word", found.word.map((w) => wordRow(w, wordReach(w)))),
    ...group("document", found.document.map((d) => row("document", d, body(line(documentLabel(d)))))),
  ];
  const nothing = element("p", { class: "note" }, `No ${nouns.word} or ${nouns.document} on this page matches.`);
  matches.replaceChildren(...(shown.length ? shown : [nothing]));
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
