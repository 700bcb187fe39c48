// A topic: its words, its strongest documents and its nearest topics.

// The corpus's bars are cut at this multiple of the topic's longest, or one common word would flatten the rest.
const LONGEST_BAR = 2.5;

function topicView(z) {
  const { share, coherence, flaw } = topics[z];
  const facts = note(`${percent(share)} of the whole · coherence ${decimal(coherence, 2)} `);
  const header = heading(`Topic ${z}`, topicLabel(z, words.labels ? 2 : 3), facts, flaw && element("span", { class: "flaw" }, flaw));
  header.setAttribute("style", hueOf(z));
  const strongest = unpacked(data.strongest[z]).map(([d, part]) => documentRow(d, percent(part, 0)));
  const nearest = unpacked(data.nearest[z]).map(([other, affinity]) => topicRow(other, affinity, decimal(affinity, 2)));
  return [
    header,
    tasteSection("Rated above other topics", data.bars[z].above),
    tasteSection("Rated below other topics", data.bars[z].below),
    wordSection(z),
    strongest.length && section(`Strongest ${nouns.document}s`, "the topic’s share of each", list(strongest)),
    nearest.length && section("Nearest topics", `overlap of their ${nouns.word}s`, list(nearest)),
  ];
}

function tasteSection(title, items = []) {
  const rows = items.map(([w, difference]) => wordRow(w, (difference > 0 ? "+" : "") + decimal(difference, 2)));
  return rows.length && section(title, "in rating points", list(rows));
}

function wordSection(z) {
  const bars = element("div", { id: "bars", class: words.labels ? "titled" : "" });
  const last = data.relevances.length - 1;
  const slider = element("input", { id: "relevance", type: "range", min: 0, max: last, value: view.stop, "aria-label": "From probable to distinctive" });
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

function wordBars(z) {
  const { words: ids, inTopic, inCorpus, orders } = data.bars[z];
  const order = orders[view.stop];
  const own = (i) => inTopic[i] * topics[z].share;
  const scale = Math.min(Math.max(...order.map((i) => inCorpus[i])), LONGEST_BAR * Math.max(...order.map(own)));
  return order.map((i) => {
    const whole = element("i", { class: inCorpus[i] > scale ? "cut" : "", style: widthOf(inCorpus[i] / scale) });
    const bar = element("span", { class: "bar" }, whole, element("i", { class: "own", style: widthOf(own(i) / scale) }));
    const made = row("word", ids[i], line(wordLabel(ids[i])), bar, value(percent(inTopic[i], 2)));
    made.title = `${wordLabel(ids[i])}: ${percent(inTopic[i], 2)} of this topic, which has ${percent(own(i) / inCorpus[i], 0)} of its weight`;
    return made;
  });
}
