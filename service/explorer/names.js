// The ways an entity is named on a page.

import { get, send } from "./api.js";
import { html } from "./dom.js";

// Predictions and evidence carry no pictures or qualifiers, so each entity's record is fetched after it is shown.
const records = new Map();
const qualifiers = new Map();

export function forgetRecords() {
  records.clear();
  qualifiers.clear();
}

// Resolves to an empty record if it fails: the label alone still names the entity.
export function recordOf(id) {
  async function fetchRecord() {
    try {
      const record = await send(get("entity", { id }));
      qualifiers.set(id, record.qualifier);
      return record;
    } catch {
      records.delete(id);
      return {};
    }
  }
  if (!records.has(id)) records.set(id, fetchRecord());
  return records.get(id);
}

// The label, with what tells it from another entity of that label.
export function nameOf({ id, label, qualifier = qualifiers.get(id) }) {
  return qualifier ? `${label} (${qualifier})` : label;
}

export function entityAddress(id) {
  return `#${new URLSearchParams({ id })}`;
}

export function entityLink(entity, attributes = {}) {
  return html("a", { href: entityAddress(entity.id), title: entity.id, ...attributes }, nameOf(entity));
}

export function picture(label, image) {
  if (image) return html("img", { class: "picture", src: image, alt: "" });
  const initial = [...label.trim()][0]?.toUpperCase();
  return html("span", { class: "picture", "aria-hidden": "true" }, initial);
}

export function pictureAndName(entity) {
  const placeholder = picture(entity.label);
  const name = html("span", { class: "name" }, nameOf(entity));
  recordOf(entity.id).then(({ image }) => {
    if (image) placeholder.replaceWith(picture(entity.label, image));
    name.textContent = nameOf(entity);
  });
  return [placeholder, name];
}

export function entityRow(entity, ...extras) {
  const link = { class: "row", href: entityAddress(entity.id), title: entity.id };
  return html("li", {}, html("a", link, pictureAndName(entity), extras));
}
