// Builds the page's elements. Text only ever enters as text nodes.

export const byId = (id) => document.getElementById(id);

export function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter((child) => child != null && child !== false));
  return element;
}

export function gauge(className, share) {
  const fill = el("i");
  fill.style.width = `${Math.min(100, 100 * share)}%`;
  return el("span", `gauge ${className}`, fill);
}

// Replaces an element's children only when what they show has changed, which
// keeps a selection, the focus and the scroll position while the page polls.
const shown = new WeakMap();
export function show(element, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(element) === key) return;
  shown.set(element, key);
  element.replaceChildren(...build().filter(Boolean));
}
