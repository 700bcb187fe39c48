// The search box, for words by spelling or stem, and documents by name, title or excerpt.

const searchBox = document.getElementById("search");
const matches = document.getElementById("matches");
const MOST_MATCHES = 6;
const foldedLists = new Map();

// Without accents, case or repeated spaces.
function fold(text) {
  const unaccented = text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return unaccented.toLowerCase().replace(/\s+/g, " ").trim();
}

// A list of the page's data, folded. That is done once, and a list that the page lacks is empty.
function foldedList(strings) {
  if (!strings) return [];
  if (!foldedLists.has(strings)) foldedLists.set(strings, strings.map(fold));
  return foldedLists.get(strings);
}

// The ids at which one of `lists` passes one of `tests`, in order of test, then of list, and then of id.
function idsPassing(tests, lists) {
  const ids = new Set();
  for (const test of tests) {
    for (const strings of lists) {
      foldedList(strings).forEach((text, id) => {
        if (text && test(text)) ids.add(id);
      });
    }
  }
  return ids;
}

// The word that `plsa topics --word` would find, as a list of one id or none.
function wordNamed(typed) {
  for (const id of candidateWords(typed)) {
    if (id >= 0) return [id];
  }
  return [];
}

// The word as it is written, and then by its stem. Each way gives an id, or -1. A spelling that the corpus
// lacks is stemmed by the endings that the corpus's own spellings lost.
function* candidateWords(typed) {
  const lowered = typed.normalize("NFKC").toLowerCase();
  yield words.names.indexOf(typed);
  yield words.names.indexOf(lowered);
  if (words.spellings) yield words.spellings.findIndex((spellings) => spellings.split(" ").includes(lowered));
  for (const [ending, replacement] of data.endings) {
    if (!lowered.endsWith(ending)) continue;
    const stem = lowered.slice(0, lowered.length - ending.length) + replacement;
    yield words.names.findIndex((name, w) => (words.stems[w] || name) === stem);
    yield words.names.indexOf(stem);
  }
}

// The ids of the words and of the documents that match, the closest matches first.
function search(typed) {
  const query = fold(typed);
  const parts = query.split(" ");
  const hasAllParts = (text) => parts.every((part) => text.includes(part));
  const tests = [
    (text) => text === query,
    (text) => text.startsWith(query),
    (text) => text.includes(query),
    hasAllParts,
  ];
  const byWordName = idsPassing(tests, [words.labels, words.names]);
  const byDocumentName = idsPassing(tests, [documents.names, documents.titles]);
  const byExcerpt = idsPassing([hasAllParts], [documents.excerpts]);
  return {
    word: [...new Set([...wordNamed(typed), ...byWordName])],
    document: [...new Set([...byDocumentName, ...byExcerpt])],
  };
}

// Titles repeat, so a row also has the name or the id.
const MATCH_ROWS = {
  word: (w) => wordRow(w, hasTitle(w) ? `${words.names[w]} · ${wordReach(w)}` : wordReach(w)),
  document: (d) => {
    const aside = documents.titles?.[d] ? documents.names[d] : documentExcerpt(d);
    return row("document", d, body(line(documentLabel(d)), aside && corpusText("span", "note aside", aside)));
  },
};

const remark = (text) => element("p", { class: "note" }, text);

// The first few matches of one kind, under a title.
function matchGroup(kind, ids) {
  if (!ids.length) return [];
  const title = element("p", { class: "kicker" }, `${capitalised(nouns[kind])}s`);
  const group = [title, ...ids.slice(0, MOST_MATCHES).map(MATCH_ROWS[kind])];
  if (ids.length > MOST_MATCHES) {
    group.push(remark(`${MOST_MATCHES} of ${withCommas(ids.length)} matches; type more to narrow them.`));
  }
  return group;
}

function showMatches() {
  const typed = searchBox.value.trim();
  if (!fold(typed)) return openMatches(false);
  const shown = Object.entries(search(typed)).flatMap(([kind, ids]) => matchGroup(kind, ids));
  if (!shown.length) shown.push(remark(`No ${nouns.word} or ${nouns.document} on this page matches.`));
  const notices = Object.keys(NAMED).map(sampleNotice).filter(Boolean);
  matches.replaceChildren(...shown, ...notices.map(remark));
  options().forEach((option, i) => Object.assign(option, { id: `match-${i}`, role: "option", tabIndex: -1 }));
  openMatches(true);
  activate(0);
}

const options = () => [...matches.querySelectorAll("a")];

function openMatches(isOpen) {
  matches.hidden = !isOpen;
  searchBox.ariaExpanded = isOpen;
}

// Marks the match that Enter would open. A `place` beyond either end wraps around.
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
