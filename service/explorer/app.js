// The address's fragment names the page: `#`, `#new`, or `#id=…&relation=…&predict=…`.

import { get, send } from "./api.js";
import { failure } from "./card.js";
import { html } from "./dom.js";
import { entityPage } from "./entity.js";
import { homePage } from "./home.js";
import { entityAddress } from "./names.js";
import { newEntityPage } from "./new-entity.js";
import { entitySearch } from "./search.js";

const view = document.getElementById("view");
let graph = null;
let visits = 0;

// `relations` is by id, commonest first. It is fetched again only when another model has gone live.
async function describeGraph() {
  const info = await send(get("info"));
  if (info.model !== graph?.info.model) {
    const { relations } = await send(get("relations"));
    relations.sort((first, second) => second.facts - first.facts);
    graph = { info, relations: new Map(relations.map((relation) => [relation.id, relation])) };
  }
  return graph;
}

async function visit() {
  const thisVisit = ++visits;
  const address = new URLSearchParams(location.hash.slice(1));
  const makePage = address.has("id") ? entityPage : address.has("new") ? newEntityPage : homePage;
  view.ariaBusy = "true";
  let page;
  try {
    page = await makePage(await describeGraph(), address);
  } catch (error) {
    const heading = html("h1", { tabindex: -1 }, "This page cannot be shown");
    page = html("section", { class: "card stack" }, heading, failure(error, visit));
  }
  if (thisVisit !== visits) return;
  view.ariaBusy = "false";
  view.replaceChildren(page);
  const heading = page.querySelector("h1");
  document.title = `${heading.textContent} · MCKGC`;
  scrollTo(0, 0);
  // Someone who is already typing the next search keeps the focus.
  if (!searchInput.value) heading.focus({ preventScroll: true });
}

const search = entitySearch({
  id: "entity-search",
  label: "Search entities",
  onPick: (entity) => location.assign(entityAddress(entity.id)),
});
const searchInput = search.querySelector("input");
document.getElementById("search").append(search);

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  searchInput.focus();
});
addEventListener("hashchange", visit);
visit();
