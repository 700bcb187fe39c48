// The pieces that views are made of. Strings only ever become text nodes and attribute values.

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat().filter(Boolean));
  return made;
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

function heading(kicker, title, ...children) {
  return element("header", {}, element("p", { class: "kicker" }, kicker), corpusText("h2", "", title), ...children);
}

function row(kind, id, ...children) {
  return element("a", { class: `row ${kind}`, href: linkTo({ kind, id }) }, ...children);
}

const body = (...children) => element("span", { class: "body" }, ...children);

function topicRow(z, fraction, shown) {
  const meter = element("span", { class: "meter" }, element("i", { style: widthOf(fraction) }));
  const chip = element("span", { class: "chip" }, String(z));
  const made = row("topic", z, chip, body(line(topicLabel(z, 8)), meter), value(shown));
  made.setAttribute("style", hueOf(z));
  return made;
}

function documentRow(d, shown) {
  const excerpt = documentExcerpt(d);
  const text = body(line(documentLabel(d)), excerpt && corpusText("span", "note excerpt", excerpt));
  const made = row("document", d, text, value(shown));
  made.title = documents.names[d];
  return made;
}

const wordRow = (w, shown) => row("word", w, body(line(wordLabel(w))), value(shown));

// Shares of topics as one stacked bar, and then a row each.
function mixOf(shares) {
  const rest = 1 - shares.reduce((sum, [, share]) => sum + share, 0);
  const parts = shares.map(([z, share]) => element("i", { class: "own", style: `${hueOf(z)};flex:${1000 * share}` }));
  const hasRest = rest >= 0.01;
  return [
    element("div", { class: "mix" }, parts, hasRest && element("i", { style: `flex:${1000 * rest}` })),
    list(shares.map(([z, share]) => topicRow(z, share, percent(share)))),
    hasRest && note(`The other ${percent(rest, 0)} is spread over weaker topics.`),
  ];
}
