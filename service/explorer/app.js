// The address's fragment names the page: `#`, `#new`, or `#id=…`.

import { get, send } from "./api.js";
import { failure, Slot } from "./cards/card.js";
import { html } from "./dom.js";
import { go, revisit, watchHistory } from "./history.js";
import { entityAddress, forgetRecords } from "./names.js";
import { entityPage } from "./pages/entity.js";
import { homePage } from "./pages/home.js";
import { newEntityPage } from "./pages/new-entity.js";
import { entitySearch } from "./search.js";

const main = new Slot(document.getElementById("view"));
let graph = null;

// `relations` is by id, commonest first. It is fetched again only when another model has gone live.
async function describeGraph() {
  const info = await send(get("info"));
  if (info.model !== graph?.info.model) {
    const { relations } = await send(get("relations"));
    relations.sort((first, second) => second.facts - first.facts);
    // Relations that share a label are told apart by their ids.
    for (const namesakes of Map.groupBy(relations, ({ label }) => label).values()) {
      if (namesakes.length > 1) namesakes.forEach((relation) => (relation.label += ` (${relation.id})`));
    }
    graph = { info, relations: new Map(relations.map((relation) => [relation.id, relation])) };
    forgetRecords();
  }
  return graph;
}

async function show(visit) {
  const makePage = visit.address.has("id") ? entityPage : visit.address.has("new") ? newEntityPage : homePage;
  document.title = "MCKGC explorer";
  main.wait();
  let page;
  try {
    page = await makePage(await describeGraph(), visit);
  } catch (error) {
    const heading = html("h1", { tabindex: -1 }, "This page cannot be shown");
    page = html("section", { class: "card stack" }, heading, failure(error, revisit));
  }
  if (!visit.isCurrent) return;
  main.show(page);
  const heading = page.querySelector("h1");
  document.title = `${heading.textContent} · MCKGC`;
  visit.restoreScroll(page);
  // Someone who is already typing the next search keeps the focus.
  if (!search.input.value) heading.focus({ preventScroll: true });
}

const search = entitySearch({
  id: "entity-search",
  label: "Search entities",
  onPick: (entity) => go(entityAddress(entity.id)),
});
document.getElementById("search").append(search.element);

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.input.focus();
});
watchHistory(show);
