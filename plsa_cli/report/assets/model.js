// The page's data, and what its things are called. A word or a document is its position in the data.
// All the scripts are joined into one module, so each sees the names of the others.

const data = JSON.parse(document.getElementById("data").textContent);
const { words, documents, topics, nouns, lettering } = data;
const isSampled = documents.names.length < data.totals.documents;

// A ranking is stored as a flat list of ids and scores in thousandths. This gives its [id, score] pairs.
function unpacked(flat) {
  return Array.from({ length: flat.length / 2 }, (_, i) => [flat[2 * i], flat[2 * i + 1] / 1000]);
}

const capitalised = (noun) => noun[0].toUpperCase() + noun.slice(1);
const withCommas = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${withCommas(n)} ${noun}${n === 1 ? "" : "s"}`;

// With a true minus sign, and none on a number that rounds to zero.
function decimal(number, digits) {
  const text = number.toFixed(digits);
  return text.replace("-", Number(text) === 0 ? "" : "−");
}

// A share that would round to zero is shown as less than the smallest that can be shown.
function percent(share, digits = 1) {
  const smallest = 10 ** -digits;
  if (100 * share < smallest / 2) return `<${smallest.toFixed(digits)}%`;
  return `${decimal(100 * share, digits)}%`;
}

const wordLabel = (w) => words.labels?.[w] || words.names[w];
const hasTitle = (w) => wordLabel(w) !== words.names[w];
const wordList = (ids) => ids.map(wordLabel).join(lettering.separator);
const documentExcerpt = (d) => documents.excerpts?.[d] || wordList(documents.heaviest?.[d] ?? []);

// A document's title, or else its name. A name that is only a number gets a noun, as in "User 12".
function documentLabel(d) {
  if (documents.titles?.[d]) return documents.titles[d];
  const name = documents.names[d];
  return /^\d+$/.test(name) ? `${capitalised(nouns.document)} ${name}` : name;
}

const topicLabel = (z, nWords) => topics[z].name || wordList(data.bars[z].leading.slice(0, nWords));
