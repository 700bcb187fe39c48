// The map is drawn with the page. This marks the selection on it.

const circles = [...document.querySelectorAll("#map a")];
const legend = document.getElementById("legend");
const NEAREST_OUTLINED = 3;
// A topic with this much of a word or a document is filled in.
const STRONG_SHARE = 0.15;

function markMap({ kind, id }) {
  for (const circle of circles) circle.classList.remove("chosen", "near", "faint");
  legend.textContent = "";
  if (id < 0) return;
  if (kind === "topic") markTopic(id);
  else markTopicsOf(kind, id);
}

function markTopic(z) {
  circles[z].classList.add("chosen");
  const nearest = unpacked(data.nearest[z]).slice(0, NEAREST_OUTLINED);
  for (const [near] of nearest) circles[near].classList.add("near");
  if (nearest.length) legend.textContent = `Dashed: nearest to topic ${z}`;
}

// Only the topics of the word or the document keep their colour.
function markTopicsOf(kind, id) {
  const rankings = kind === "word" ? words.senses : documents.mixes;
  const shareOfTopic = new Map(unpacked(rankings[id]));
  circles.forEach((circle, z) => {
    circle.classList.toggle("chosen", shareOfTopic.get(z) >= STRONG_SHARE);
    circle.classList.toggle("faint", !shareOfTopic.has(z));
  });
  legend.textContent = `In colour: the topics of this ${nouns[kind]}`;
}
