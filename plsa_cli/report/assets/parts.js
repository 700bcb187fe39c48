// The pieces that views are made of. Strings only ever become text nodes and attribute values.

// A row names its topic by so many words.
const TOPIC_ROW_WORDS = 8;
// The topics that are too weak to be listed are mentioned if together they have this share.
const NOTABLE_REST = 0.01;

// A child may be a list of children. One that is false, 0 or empty is left out, so `condition && child` works.
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

// Text from the corpus, which has its own language and direction.
const corpusText = (tag, classes, ...children) =>
  element(tag, { class: classes, lang: lettering.language, dir: "auto" }, ...children);

const hueOf = (z) => `--hue:${topics[z].hue}`;
const widthOf = (fraction) => `width:${100 * Math.min(fraction, 1)}%`;
const note = (...children) => element("span", { class: "note" }, ...children);
const value = (text) => element("span", { class: "value" }, text);
const line = (text) => corpusText("span", "line", text);
const list = (rows) => element("ol", {}, rows.map((row) => element("li", {}, row)));
const section = (title, aside, ...children) =>
  element("section", {}, element("h3", {}, title, note(aside)), ...children);

function inTopicColour(z, node) {
  node.setAttribute("style", hueOf(z));
  return node;
}

// The kicker is the small line above a title.
function heading(kicker, title, ...children) {
  const kickerLine = element("p", { class: "kicker" }, kicker);
  return element("header", {}, kickerLine, corpusText("h2", "", title), ...children);
}

// A link to a topic, a word or a document.
function row(kind, id, ...children) {
  return element("a", { class: `row ${kind}`, href: linkTo({ kind, id }) }, ...children);
}

const body = (...children) => element("span", { class: "body" }, ...children);

function topicRow(z, fraction, shown) {
  const meter = element("span", { class: "meter" }, element("i", { style: widthOf(fraction) }));
  const chip = element("span", { class: "chip" }, String(z));
  const text = body(line(topicLabel(z, TOPIC_ROW_WORDS)), meter);
  return inTopicColour(z, row("topic", z, chip, text, value(shown)));
}

function documentRow(d, shown) {
  const excerpt = documentExcerpt(d);
  const text = body(line(documentLabel(d)), excerpt && corpusText("span", "note excerpt", excerpt));
  const link = row("document", d, text, value(shown));
  link.title = documents.names[d];
  return link;
}

const wordRow = (w, shown) => row("word", w, body(line(wordLabel(w))), value(shown));

// Pairs of a topic and its share, as one stacked bar and then a row for each.
function topicShares(shares) {
  const rest = 1 - shares.reduce((sum, [, share]) => sum + share, 0);
  const hasRest = rest >= NOTABLE_REST;
  // Flex factors that add up to less than 1 would not fill the bar.
  const flexOf = (share) => `flex:${1000 * share}`;
  const segments = shares.map(([z, share]) =>
    element("i", { class: "own", style: `${hueOf(z)};${flexOf(share)}` }),
  );
  if (hasRest) segments.push(element("i", { style: flexOf(rest) }));
  return [
    element("div", { class: "mix" }, segments),
    list(shares.map(([z, share]) => topicRow(z, share, percent(share)))),
    hasRest && note(`The other ${percent(rest, 0)} is spread over weaker topics.`),
  ];
}
