// The page's data, and what its things are called. A word or a document is its place in the data.

const data = JSON.parse(document.getElementById("data").textContent);
const { words, documents, topics, nouns, lettering } = data;
const isSampled = documents.names.length < data.totals.documents;

// A ranking is stored flat, with its scores in thousandths.
function unpacked(flat) {
  return Array.from({ length: flat.length / 2 }, (_, i) => [flat[2 * i], flat[2 * i + 1] / 1000]);
}

const capitalised = (noun) => noun[0].toUpperCase() + noun.slice(1);
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const decimal = (value, digits) => value.toFixed(digits).replace(/^-(?=[0.]+$)/, "").replace("-", "−");

function percent(share, digits = 1) {
  const least = 10 ** -digits;
  return 100 * share < least / 2 ? `<${least.toFixed(digits)}%` : `${decimal(100 * share, digits)}%`;
}

const wordLabel = (w) => words.labels?.[w] || words.names[w];
const wordList = (ids) => ids.map(wordLabel).join(lettering.separator);
const documentExcerpt = (d) => documents.excerpts?.[d] || wordList(documents.heaviest?.[d] ?? []);

function documentLabel(d) {
  const name = documents.names[d];
  return documents.titles?.[d] || (/^\d+$/.test(name) ? `${capitalised(nouns.document)} ${name}` : name);
}

const topicLabel = (z, n) => topics[z].name || wordList(data.bars[z].leading.slice(0, n));
