// The token moves from the link to this tab's storage, which no other port or site can read.
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname);
}

async function request(path, options) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(sessionStorage.getItem("token"))}` };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Error("`jetferry ui` is not answering.");
  });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}

export const get = (path, query = {}, signal = undefined) => request(`${path}?${new URLSearchParams(query)}`, { signal });

// Under the page's own policy, some browsers would send "Origin: null".
export const post = (path, body, signal = undefined) =>
  request(path, { method: "POST", body: JSON.stringify(body), referrerPolicy: "strict-origin", signal });

// latestOnly gives a function whose every call aborts the signal of the one before.
export function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
