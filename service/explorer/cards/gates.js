import { bar, html, note, percent } from "../dom.js";

const SMALLEST_LABELLED = 0.12;

export function gatesView({ spaces, modalities }) {
  const names = [...new Set(Object.values(modalities).flatMap(Object.keys))];
  const colour = (name) => `series-${names.indexOf(name)}`;
  const legend = names.map((name) => html("span", { class: `key ${colour(name)}` }, name));

  function mix(weights = {}) {
    const parts = Object.entries(weights);
    const description = parts.map(([name, share]) => `${name} ${percent(share)}`).join(", ");
    const segments = parts.map(([name, share]) =>
      bar(share, { class: colour(name) }, share >= SMALLEST_LABELLED && percent(share)),
    );
    return html("span", { class: "mix", role: "img", "aria-label": description, title: description }, segments);
  }

  const rows = Object.entries(spaces).map(([space, share]) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, space),
      html("td", { class: "figure" }, percent(share)),
      html("td", {}, mix(modalities[space])),
    ),
  );
  const heads = ["Space", "Weight", legend].map((content) => html("th", { scope: "col" }, content));
  return [
    note("How this question weighs the geometries, and the modalities within each."),
    html("table", { class: "gates" }, html("thead", {}, html("tr", {}, heads)), html("tbody", {}, rows)),
  ];
}
