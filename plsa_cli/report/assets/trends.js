// A topic's theme over time and across groups. Shares come in hundredths of a percent.

function drawn(tag, attributes, ...children) {
  const made = document.createElementNS(document.getElementById("map").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function trendSections(z) {
  const { theme } = topics[z];
  return (theme === null ? [] : data.trends).map((trend) => {
    const groups = trend.values.map((name, i) => {
      const [share, low, high] = [trend.shares, trend.lows, trend.highs].map((matrix) => matrix[theme][i] / 1e4);
      const size = counted(trend.documents[i], nouns.document);
      const label = name || "(missing)";
      return { label, share, low, high, told: `${label}: ${percent(share)} (${percent(low)} to ${percent(high)}), ${size}` };
    });
    const rest = !trend.ordered && trend.leftOut && note(`${counted(trend.leftOut, "smaller group")} left out.`);
    const chart = trend.ordered ? lineOf(groups) : barsOf(groups);
    const made = section(`By ${trend.column}`, "mean share, with a 95% interval", chart, rest);
    made.setAttribute("style", hueOf(z));
    return made;
  });
}

// The interval of a tiny group is cut off, or it would flatten the rest.
function scaleOf(groups) {
  const [share, high] = ["share", "high"].map((key) => Math.max(...groups.map((group) => group[key])));
  return Math.max(Math.min(high, 1.5 * share), 0.001);
}

function lineOf(groups) {
  const [top, last] = [scaleOf(groups), groups.length - 1];
  const points = (key) => groups.map((group, i) => `${i},${1 - Math.min(group[key] / top, 1)}`);
  const chart = drawn(
    "svg",
    { viewBox: `0 0 ${last} 1`, preserveAspectRatio: "none", role: "img", "aria-label": groups.map((g) => g.told).join("; ") },
    drawn("polygon", { points: [...points("high"), ...points("low").reverse()].join(" ") }),
    drawn("polyline", { points: points("share").join(" ") }),
    ...groups.map((group, i) => drawn("rect", { x: i - 0.5, width: 1, height: 1 }, drawn("title", {}, group.told))),
  );
  const axis = (...labels) => element("div", { class: "axis" }, labels.map((label) => note(label)));
  const ticks = last % 2 ? [0, last] : [0, last / 2, last];
  return element("div", { class: "trend" }, axis(percent(top), "0%"), chart, axis(...ticks.map((i) => groups[i].label)));
}

function barsOf(groups) {
  const top = scaleOf(groups);
  const rows = groups.toSorted((a, b) => b.share - a.share).map(({ label, share, low, high, told }) => {
    const span = `left:${(100 * low) / top}%;${widthOf((Math.min(high, top) - low) / top)}`;
    const marks = [element("i", { class: "own", style: widthOf(share / top) }), element("i", { class: "interval", style: span })];
    return element("div", { class: "row", title: told }, line(label), element("span", { class: "bar" }, marks), value(percent(share)));
  });
  return element("div", { class: "groups" }, rows);
}
