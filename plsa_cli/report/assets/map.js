// The map is drawn with the page. This marks the selection on it.

const circles = [...document.querySelectorAll("#map a")];
const legend = document.getElementById("legend");
const NEAREST_OUTLINED = 3;
// A topic with this much of a word or a document is filled in.
const STRONG_SHARE = 0.15;

function markMap({ kind, id }) {
  const isTopic = kind === "topic" && id >= 0;
  const isMix = kind !== "topic" && id >= 0;
  const shares = new Map(isMix ? unpacked((kind === "word" ? words.senses : documents.mixes)[id]) : []);
  const near = isTopic ? unpacked(data.nearest[id]).slice(0, NEAREST_OUTLINED).map(([z]) => z) : [];
  circles.forEach((circle, z) => {
    circle.classList.toggle("chosen", isTopic ? z === id : shares.get(z) >= STRONG_SHARE);
    circle.classList.toggle("near", near.includes(z));
    circle.classList.toggle("faint", isMix && !shares.has(z));
  });
  const outlined = near.length ? `Dashed: nearest to topic ${id}` : "";
  legend.textContent = isMix ? `In colour: the topics of this ${nouns[kind]}` : outlined;
}
