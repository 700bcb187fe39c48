// A topic: its words, its strongest documents and its nearest topics.

// The corpus's bars are cut within these multiples of the topic's longest, or one common word would
// flatten the rest.
const CUT = { earliest: 2.5, latest: 8 };

function topicView(z) {
  const { share, coherence, stability, flaw } = topics[z];
  const steadiness = stability === null ? "" : ` · stability ${decimal(stability, 2)}`;
  const facts = note(`${percent(share)} of the whole · coherence ${decimal(coherence, 2)}${steadiness} `);
  const warning = flaw && element("span", { class: "flaw" }, flaw);
  const header = heading(`Topic ${z}`, topicLabel(z, lettering.n_naming), facts, warning);
  header.setAttribute("style", hueOf(z));
  const strongest = unpacked(data.strongest[z]).map(([d, part]) => documentRow(d, percent(part, 0)));
  const nearest = unpacked(data.nearest[z]).map(([near, score]) => topicRow(near, score, decimal(score, 2)));
  const measure = data.rated ? "agreement of their ratings" : `overlap of their ${nouns.word}s`;
  return [
    header,
    tasteSection("Rated above other topics", data.bars[z].above),
    tasteSection("Rated below other topics", data.bars[z].below),
    wordSection(z),
    ...trendSections(z),
    strongest.length && section(`Strongest ${nouns.document}s`, "the topic’s share of each", list(strongest)),
    nearest.length && section("Nearest topics", measure, list(nearest)),
  ];
}

function tasteSection(title, items = []) {
  const rows = items.map(([w, difference]) => wordRow(w, (difference > 0 ? "+" : "") + decimal(difference, 2)));
  return rows.length && section(title, "in rating points", list(rows));
}

function wordSection(z) {
  const bars = element("div", { id: "bars", class: words.labels ? "titled" : "" });
  const last = data.relevances.length - 1;
  const slider = element("input", { id: "relevance", type: "range", min: 0, max: last, value: view.stop });
  slider.ariaLabel = "From probable to distinctive";
  const output = element("output", { title: "The weight of probability in the ranking" });
  const draw = () => {
    output.value = `λ ${decimal(data.relevances[view.stop], 1)}`;
    slider.setAttribute("aria-valuetext", output.value);
    bars.replaceChildren(list(wordBars(z)));
  };
  slider.addEventListener("input", () => {
    view.stop = slider.valueAsNumber;
    recordView({ kind: "topic", id: z });
    draw();
  });
  draw();
  const keys = [element("i", { class: "key own" }), "in this topic", element("i", { class: "key" }), "in all"];
  const controls = element("div", { class: "slider note" }, "Probable", slider, "Distinctive", output);
  const made = section(data.rated ? "Most rated" : `${capitalised(nouns.word)}s`, keys, controls, bars);
  made.setAttribute("style", hueOf(z));
  return made;
}

function barScale(wholes, longestOwn) {
  wholes.sort((a, b) => b - a);
  const cut = Math.max(wholes[Math.floor(wholes.length / 5)], CUT.earliest * longestOwn);
  return Math.min(wholes[0], cut, CUT.latest * longestOwn);
}

function wordBars(z) {
  const { words: ids, inTopic, inCorpus, orders } = data.bars[z];
  const order = orders[view.stop];
  const own = (i) => inTopic[i] * topics[z].share;
  const scale = barScale(order.map((i) => inCorpus[i]), Math.max(...order.map(own)));
  return order.map((i) => {
    const whole = element("i", { class: inCorpus[i] > scale ? "cut" : "", style: widthOf(inCorpus[i] / scale) });
    const part = element("i", { class: "own", style: widthOf(own(i) / scale) });
    const [label, share] = [wordLabel(ids[i]), percent(inTopic[i], 2)];
    const made = row("word", ids[i], line(label), element("span", { class: "bar" }, whole, part), value(share));
    made.title = `${label}: ${share} of this topic, which has ${percent(own(i) / inCorpus[i], 0)} of its weight`;
    return made;
  });
}
