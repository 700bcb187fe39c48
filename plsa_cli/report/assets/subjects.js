// A word, a document, and what a link names that this page does not hold.

function wordReach(w) {
  const reach = counted(words.frequencies[w], nouns.document);
  return nouns.document === "user" ? reach : `in ${reach}`;
}

function wordView(w) {
  const id = wordLabel(w) === words.names[w] ? "" : `Id ${words.names[w]} · `;
  const title = nouns.word === "word" ? "Senses" : "Topics";
  return [
    heading(capitalised(nouns.word), wordLabel(w), note(id, id ? wordReach(w) : capitalised(wordReach(w)))),
    section(title, `each topic’s share of the ${nouns.word}`, mixOf(unpacked(words.senses[w]))),
  ];
}

function documentView(d) {
  const name = documents.titles?.[d] && corpusText("p", "note", documents.names[d]);
  const neighbours = unpacked(documents.neighbours[d]).map(([near, score]) => documentRow(near, decimal(score, 3)));
  const measure = isSampled ? "cosine, among this page’s sample" : "cosine of their topics";
  return [
    heading(capitalised(nouns.document), documents.titles?.[d] || documents.names[d], name, quotation(d)),
    section("Mix of topics", "", mixOf(unpacked(documents.mixes[d]))),
    neighbours.length && section(`Nearest ${nouns.document}s`, measure, list(neighbours)),
  ];
}

function quotation(d) {
  if (documents.excerpts?.[d]) return corpusText("p", "quotation", documents.excerpts[d]);
  const lead = note(data.rated ? "Rated highest: " : `Top ${nouns.word}s: `);
  const links = (documents.heaviest?.[d] ?? []).flatMap((id, i) => [
    i && lettering.separator,
    element("a", { href: linkTo({ kind: "word", id }) }, wordLabel(id)),
  ]);
  return links.length && corpusText("p", "quotation", lead, links);
}

function missingView({ kind, name }) {
  return [heading("Not on this page", name, note(`There is no such ${nouns[kind] ?? kind} here. ${heldPart(kind)}`.trim()))];
}

function heldPart(kind) {
  const [held, total] = [NAMED[kind]?.length, data.totals[`${kind}s`]];
  return held < total ? `The page holds ${held.toLocaleString("en")} of the model’s ${counted(total, nouns[kind])}.` : "";
}
