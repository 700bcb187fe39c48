// A topic's theme over time and across groups.

// Shares come as whole hundredths of a percent.
const SHARE_UNITS = 1e4;
// A chart reaches at most this many times its largest share. The wide interval of a tiny group is cut off
// there, or it would flatten the rest.
const MOST_HEADROOM = 1.5;
const LEAST_CHART_TOP = 0.001;

function svgElement(tag, attributes, ...children) {
  const node = document.createElementNS(document.getElementById("map").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// A section for each column. A hidden topic is in no theme, and has none.
function trendSections(z) {
  if (topics[z].theme === null) return [];
  return data.trends.map((trend) => trendSection(trend, z));
}

function trendSection(trend, z) {
  const groups = trend.values.map((_, i) => groupOf(trend, topics[z].theme, i));
  const parts = [trend.ordered ? lineChart(groups) : barChart(groups)];
  if (!trend.ordered && trend.leftOut) parts.push(note(`${counted(trend.leftOut, "smaller group")} left out.`));
  return inTopicColour(z, section(`By ${trend.column}`, "mean share, with a 95% interval", ...parts));
}

// The theme's share of the trend's group i, the ends of its interval, and all that in words.
function groupOf(trend, theme, i) {
  const label = trend.values[i] || "(missing)";
  const share = trend.shares[theme][i] / SHARE_UNITS;
  const low = trend.lows[theme][i] / SHARE_UNITS;
  const high = trend.highs[theme][i] / SHARE_UNITS;
  const size = counted(trend.documents[i], nouns.document);
  const description = `${label}: ${percent(share)} (${percent(low)} to ${percent(high)}), ${size}`;
  return { label, share, low, high, description };
}

function chartTop(groups) {
  const largestShare = Math.max(...groups.map((group) => group.share));
  const largestHigh = Math.max(...groups.map((group) => group.high));
  return Math.max(Math.min(largestHigh, MOST_HEADROOM * largestShare), LEAST_CHART_TOP);
}

// Group i is drawn at x = i, and y runs from 0 at the top to 1 at a share of nothing.
function lineChart(groups) {
  const top = chartTop(groups);
  const last = groups.length - 1;
  const points = (key) => groups.map((group, i) => `${i},${1 - Math.min(group[key] / top, 1)}`);
  const band = svgElement("polygon", { points: [...points("high"), ...points("low").reverse()].join(" ") });
  const curve = svgElement("polyline", { points: points("share").join(" ") });
  const tooltips = groups.map((group, i) =>
    svgElement("rect", { x: i - 0.5, width: 1, height: 1 }, svgElement("title", {}, group.description)),
  );
  const attributes = {
    viewBox: `0 0 ${last} 1`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": groups.map((group) => group.description).join("; "),
  };
  const chart = svgElement("svg", attributes, band, curve, ...tooltips);

  const hasMiddleGroup = last % 2 === 0;
  const labelledGroups = hasMiddleGroup ? [0, last / 2, last] : [0, last];
  const xAxis = axis(labelledGroups.map((i) => groups[i].label));
  return element("div", { class: "trend" }, axis([percent(top), "0%"]), chart, xAxis);
}

function axis(labels) {
  return element("div", { class: "axis" }, labels.map((label) => note(label)));
}

function barChart(groups) {
  const top = chartTop(groups);
  const largestFirst = groups.toSorted((a, b) => b.share - a.share);
  return element("div", { class: "groups" }, largestFirst.map((group) => groupBar(group, top)));
}

function groupBar({ label, share, low, high, description }, top) {
  const filled = element("i", { class: "own", style: widthOf(share / top) });
  const intervalStyle = `left:${(100 * low) / top}%;${widthOf((Math.min(high, top) - low) / top)}`;
  const interval = element("i", { class: "interval", style: intervalStyle });
  const bar = element("span", { class: "bar" }, filled, interval);
  return element("div", { class: "row", title: description }, line(label), bar, value(percent(share)));
}
