import { get } from "./api.js";
import { Card } from "./card.js";
import { html, note } from "./dom.js";
import { entityLink } from "./names.js";

const PAGE = 50;

export function questionOf({ relation, direction }) {
  return { relation, predict: direction === "out" ? "tail" : "head" };
}

export function factsCard(entity) {
  const card = new Card("Known facts");

  function load(offset) {
    const request = get("neighbors", { id: entity.id, by: "graph", k: PAGE, offset });
    return card.load(request, ({ neighbors, total }) => {
      if (!total) return note("The graph has no fact about this entity.");
      const groups = Map.groupBy(neighbors, ({ direction, relation }) => `${direction} ${relation}`);
      const listed = [...groups.values()].map((members) => group(members, groups));
      return [html("dl", { class: "facts" }, listed), total > PAGE && pager(offset, total)];
    });
  }

  function group(neighbors, groups) {
    const [{ direction, relation, relation_label: label }] = neighbors;
    const ids = (side) => JSON.stringify(groups.get(`${side} ${relation}`)?.map(({ id }) => id));
    const isMutual = ids("in") === ids("out");
    if (isMutual && direction === "in") return null;
    const heading = isMutual ? `${label} (both ways)` : direction === "out" ? label : `… ${label} ${entity.label}`;
    return [
      html("dt", {}, heading),
      html("dd", { class: "chips" }, neighbors.map((neighbor) => entityLink(neighbor, { class: "chip" }))),
    ];
  }

  function pager(offset, total) {
    const end = Math.min(offset + PAGE, total);
    const turn = (name, to, disabled) => html("button", { name, disabled, onclick: () => load(to) }, name);
    return html(
      "div",
      { class: "pager" },
      turn("Previous", offset - PAGE, offset === 0),
      note(`${offset + 1}–${end} of ${total.toLocaleString("en")}`),
      turn("Next", end, end === total),
    );
  }

  load(0);
  return card.element;
}
