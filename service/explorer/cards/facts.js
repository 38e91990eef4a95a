import { get } from "../api.js";
import { html, note } from "../dom.js";
import { entityLink } from "../names.js";
import { Card } from "./card.js";

const PAGE = 50;

// The address's `facts` is the number of the page.
export function factsCard(entity, visit) {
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
    const turn = (name, to, disabled) => html("button", { name, disabled, "data-follows": name, onclick: () => turnTo(to) }, name);
    return html(
      "div",
      { class: "pager" },
      turn("Previous", offset - PAGE, offset === 0),
      note(`${offset + 1}–${end} of ${total.toLocaleString("en")}`),
      turn("Next", end, end === total),
    );
  }

  function turnTo(offset) {
    visit.replace({ facts: offset ? offset / PAGE + 1 : null });
    load(offset);
  }

  const page = Math.min(parseInt(visit.address.get("facts")) || 1, Math.ceil(entity.degree / PAGE));
  load(PAGE * Math.max(page - 1, 0));
  return card.element;
}
