// A word, a document, and what a link names that this page does not hold.

// How many documents or users have the word.
function wordReach(w) {
  const reach = counted(words.frequencies[w], nouns.document);
  return nouns.document === "user" ? reach : `in ${reach}`;
}

function wordView(w) {
  const facts = hasTitle(w) ? note(`Id ${words.names[w]} · `, wordReach(w)) : note(capitalised(wordReach(w)));
  const title = nouns.word === "word" ? "Senses" : "Topics";
  return [
    heading(capitalised(nouns.word), wordLabel(w), facts),
    section(title, `each topic’s share of the ${nouns.word}`, topicShares(unpacked(words.senses[w]))),
  ];
}

function documentView(d) {
  const title = documents.titles?.[d];
  const nameUnderTitle = title && corpusText("p", "note", documents.names[d]);
  const neighbours = unpacked(documents.neighbours[d]).map(([near, cosine]) =>
    documentRow(near, decimal(cosine, 3)),
  );
  const measure = isSampled ? "cosine, among this page’s sample" : "cosine of their topics";
  return [
    heading(capitalised(nouns.document), title || documents.names[d], nameUnderTitle, quotation(d)),
    section("Mix of topics", "", topicShares(unpacked(documents.mixes[d]))),
    neighbours.length && section(`Nearest ${nouns.document}s`, measure, list(neighbours)),
  ];
}

// A document's excerpt, or else links to its heaviest words, or else nothing.
function quotation(d) {
  if (documents.excerpts?.[d]) return corpusText("p", "quotation", documents.excerpts[d]);
  const heaviest = documents.heaviest?.[d] ?? [];
  if (!heaviest.length) return null;
  const parts = [note(data.rated ? "Rated highest: " : `Top ${nouns.word}s: `)];
  heaviest.forEach((id, i) => {
    if (i > 0) parts.push(lettering.separator);
    parts.push(element("a", { href: linkTo({ kind: "word", id }) }, wordLabel(id)));
  });
  return corpusText("p", "quotation", parts);
}

function missingView({ kind, name }) {
  const explanation = `There is no such ${nouns[kind] ?? kind} here. ${sampleNotice(kind)}`;
  return [heading("Not on this page", name, note(explanation.trim()))];
}

// Says so if the page holds only some of the model's words or documents. It always holds every topic.
function sampleNotice(kind) {
  if (kind === "topic") return "";
  const nHeld = NAMED[kind].length;
  const total = data.totals[`${kind}s`];
  if (nHeld >= total) return "";
  return `The page holds ${withCommas(nHeld)} of the model’s ${counted(total, nouns[kind])}.`;
}
