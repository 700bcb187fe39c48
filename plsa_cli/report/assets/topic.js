// A topic: its words, its strongest documents and its nearest topics.

// The corpus's bars are cut so that one in five is too long, or one common word would flatten the rest. But
// the cut stays within these multiples of the topic's longest bar.
const CUT = { oneIn: 5, earliest: 2.5, latest: 8 };

function topicHeading(z) {
  const { share, coherence, stability, flaw } = topics[z];
  const facts = [`${percent(share)} of the whole`, `coherence ${decimal(coherence, 2)}`];
  if (stability !== null) facts.push(`stability ${decimal(stability, 2)}`);
  const warning = flaw && element("span", { class: "flaw" }, flaw);
  const title = topicLabel(z, lettering.n_naming);
  return inTopicColour(z, heading(`Topic ${z}`, title, note(`${facts.join(" · ")} `), warning));
}

function topicView(z) {
  const strongest = unpacked(data.strongest[z]).map(([d, share]) => documentRow(d, percent(share, 0)));
  const nearest = unpacked(data.nearest[z]).map(([near, score]) => topicRow(near, score, decimal(score, 2)));
  const measure = data.rated ? "agreement of their ratings" : `overlap of their ${nouns.word}s`;
  return [
    topicHeading(z),
    tasteSection("Rated above other topics", data.bars[z].above),
    tasteSection("Rated below other topics", data.bars[z].below),
    wordSection(z),
    ...trendSections(z),
    strongest.length && section(`Strongest ${nouns.document}s`, "the topic’s share of each", list(strongest)),
    nearest.length && section("Nearest topics", measure, list(nearest)),
  ];
}

// Only a model of ratings has `items`: pairs of an item and how far the topic rates it above the mean.
function tasteSection(title, items = []) {
  const signed = (difference) => (difference > 0 ? "+" : "") + decimal(difference, 2);
  const rows = items.map(([w, difference]) => wordRow(w, signed(difference)));
  return rows.length && section(title, "in rating points", list(rows));
}

// The bars of a topic's words, under the slider that ranks them.
function wordSection(z) {
  const bars = element("div", { id: "bars", class: words.labels ? "titled" : "" });
  const lastStop = data.relevances.length - 1;
  const slider = element("input", { id: "relevance", type: "range", min: 0, max: lastStop, value: view.stop });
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
  const title = data.rated ? "Most rated" : `${capitalised(nouns.word)}s`;
  const keys = [element("i", { class: "key own" }), "in this topic", element("i", { class: "key" }), "in all"];
  const controls = element("div", { class: "slider note" }, "Probable", slider, "Distinctive", output);
  return inTopicColour(z, section(title, keys, controls, bars));
}

// A row for each of the topic's words at the slider's stop.
function wordBars(z) {
  const bars = data.bars[z];
  const shownWords = bars.orders[view.stop].map((i) => ({
    id: bars.words[i],
    // These are p(w|z), p(w|z) p(z) and p(w).
    probability: bars.inTopic[i],
    topicWeight: bars.inTopic[i] * topics[z].share,
    corpusWeight: bars.inCorpus[i],
  }));
  const fullWidth = weightAtFullWidth(shownWords);
  return shownWords.map((word) => wordBar(word, fullWidth));
}

function weightAtFullWidth(shownWords) {
  const corpusWeights = shownWords.map((word) => word.corpusWeight).sort((a, b) => b - a);
  const longestInTopic = Math.max(...shownWords.map((word) => word.topicWeight));
  const usualCut = corpusWeights[Math.floor(corpusWeights.length / CUT.oneIn)];
  const cut = Math.max(usualCut, CUT.earliest * longestInTopic);
  return Math.min(corpusWeights[0], cut, CUT.latest * longestInTopic);
}

function wordBar({ id, probability, topicWeight, corpusWeight }, fullWidth) {
  const isCut = corpusWeight > fullWidth;
  const corpusBar = element("i", { class: isCut ? "cut" : "", style: widthOf(corpusWeight / fullWidth) });
  const topicBar = element("i", { class: "own", style: widthOf(topicWeight / fullWidth) });
  const label = wordLabel(id);
  const shareOfTopic = percent(probability, 2);
  const shareOfWord = percent(topicWeight / corpusWeight, 0);
  const bar = element("span", { class: "bar" }, corpusBar, topicBar);
  const link = row("word", id, line(label), bar, value(shareOfTopic));
  link.title = `${label}: ${shareOfTopic} of this topic, which has ${shareOfWord} of its weight`;
  return link;
}
