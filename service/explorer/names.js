// The ways an entity is named on a page.

import { get, send } from "./api.js";
import { html } from "./dom.js";

export function entityAddress(id, question = {}) {
  return `#${new URLSearchParams({ id, ...question })}`;
}

export function entityLink({ id, label }, attributes = {}) {
  return html("a", { href: entityAddress(id), title: id, ...attributes }, label);
}

export function picture(label, image) {
  if (image) return html("img", { class: "picture", src: image, alt: "" });
  const initial = [...label.trim()][0]?.toUpperCase();
  return html("span", { class: "picture", "aria-hidden": "true" }, initial);
}

// Lists carry no pictures, so each is fetched after the list is shown. The initial stays if that fails.
export function thumbnail({ id, label }, info) {
  const placeholder = picture(label);
  if (info.modalities.includes("image")) {
    send(get("entity", { id })).then(({ image }) => placeholder.replaceWith(picture(label, image)), console.warn);
  }
  return placeholder;
}

export function entityRow(entity, info, ...extras) {
  const name = html("span", { class: "name" }, entity.label);
  const link = { class: "row", href: entityAddress(entity.id), title: entity.id };
  return html("li", {}, html("a", link, thumbnail(entity, info), name, extras));
}
