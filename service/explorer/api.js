// A request is plain data, `{ url, body }`, so that the one that is sent is the one copied as curl.

const ROOT = new URL("..", import.meta.url);
const KEY_NAME = `mckgc-key ${ROOT}`;
let keyPrompt = null;

export function get(path, parameters = {}) {
  const url = new URL(path, ROOT);
  url.search = new URLSearchParams(parameters);
  return { url };
}

export function post(path, fields) {
  return { url: new URL(path, ROOT), body: JSON.stringify(fields) };
}

export function apiKey() {
  return sessionStorage.getItem(KEY_NAME);
}

export async function send(request) {
  const { url, body } = request;
  const key = apiKey();
  const headers = { ...(body && { "Content-Type": "application/json" }), ...(key && { "X-API-Key": key }) };
  const response = await fetch(url, { method: body ? "POST" : "GET", headers, body }).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (response.ok) return response.json();
  if (response.status === 401 && (key !== apiKey() || (await askForKey()))) return send(request);
  // A proxy's own error page is not JSON.
  const failure = await response.json().catch(() => null);
  throw new Error(failure?.error?.message ?? `The service answered with status ${response.status}.`);
}

// Resolves to whether a key was given. Requests that are refused together share one prompt.
function askForKey() {
  keyPrompt ??= new Promise((resolve) => {
    const dialog = document.getElementById("key-dialog");
    const input = document.getElementById("key");
    document.getElementById("key-refused").hidden = !apiKey();
    dialog.returnValue = "";
    dialog.onclose = () => {
      if (dialog.returnValue) sessionStorage.setItem(KEY_NAME, input.value.trim());
      input.value = "";
      keyPrompt = null;
      resolve(Boolean(dialog.returnValue));
    };
    dialog.showModal();
  });
  return keyPrompt;
}
