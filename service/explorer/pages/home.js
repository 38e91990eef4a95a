import { get } from "../api.js";
import { Card, curlButton } from "../cards/card.js";
import { html, meter, note } from "../dom.js";
import { entityRow } from "../names.js";

const ROWS = 10;

export function homePage({ info, relations }) {
  const start = new Card("Start from an entity");
  start.load(get("entities", { k: ROWS }), ({ entities }) => {
    const type = (entity) => entity.types.slice(0, 1).map((name) => html("span", { class: "tag" }, name));
    return html("ul", {}, entities.map((entity) => entityRow(entity, type(entity))));
  });
  const hero = html(
    "section",
    { class: "hero stack" },
    html("h1", { tabindex: -1 }, "Find the facts your graph is missing"),
    note("Search for an entity and pick a relation. The model ranks the likeliest answers and shows its evidence."),
    figures(info),
    html("p", { class: "chips muted" }, "Model", html("code", {}, info.model), curlButton("Model", () => get("info"))),
  );
  return html("div", { class: "workspace" }, hero, start.element, relationsCard(relations));
}

function figures({ entities, relations, facts, quality }) {
  const tiles = Object.entries({ Entities: entities, Relations: relations, Facts: facts }).map(([name, number]) => [
    name,
    number.toLocaleString("en"),
  ]);
  if (quality?.mrr !== undefined) tiles.push(["Held-out MRR", (100 * quality.mrr).toFixed(1)]);
  const tile = ([name, figure]) => html("div", { class: "card" }, html("dt", {}, name), html("dd", {}, figure));
  return html("dl", { class: "tiles" }, tiles.map(tile));
}

function relationsCard(relations) {
  const commonest = [...relations.values()].slice(0, ROWS);
  const row = ({ id, label, facts }) =>
    html(
      "li",
      { class: "row", title: id },
      html("span", { class: "name" }, label),
      meter(facts / commonest[0].facts),
      html("span", { class: "figure muted" }, facts.toLocaleString("en")),
    );
  const header = html("header", {}, html("h2", {}, "Commonest relations"), curlButton("Relations", () => get("relations")));
  return html("section", { class: "card" }, header, html("ol", {}, commonest.map(row)));
}
