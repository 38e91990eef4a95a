// Every element is built here, and strings become text nodes: a label is never parsed as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function note(text) {
  return html("p", { class: "muted" }, text);
}

// The width goes through the object model because the page's policy forbids style attributes.
export function bar(share, attributes = {}, ...children) {
  const element = html("span", attributes, children);
  element.style.width = `${100 * Math.max(share, 0)}%`;
  return element;
}

export function meter(share) {
  return html("span", { class: "meter", "aria-hidden": "true" }, bar(share));
}

export function percent(share) {
  if (share < 0.001) return "<0.1%";
  if (share > 0.99 && share < 1) return ">99%";
  return `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
}

export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
