// The fleet page and the playground share a token for as long as the tab is open.
const key = `rollcall.token:${new URL(".", location.href).pathname}`;
// In Firefox, a page from the back-forward cache has an old copy of sessionStorage. So each saved
// token has a random id, and localStorage, which is always current, lists the ids that have ended.
const idKey = `${key}:id`;
const endedKey = "rollcall.ended";
const keptIds = 100;

function endedIds(): string[] {
  return localStorage.getItem(endedKey)?.split(" ") ?? [];
}

export function savedToken(): string {
  if (endedIds().includes(sessionStorage.getItem(idKey)!)) sessionStorage.removeItem(key);
  return sessionStorage.getItem(key) ?? "";
}

export function saveToken(token: string): void {
  if (token === savedToken()) return;
  const id = sessionStorage.getItem(idKey);
  if (id) localStorage.setItem(endedKey, [id, ...endedIds()].slice(0, keptIds).join(" "));
  sessionStorage.setItem(idKey, String(Math.random()));
  sessionStorage.setItem(key, token);
}

/** Passes on the saved token when the page returns from the back-forward cache, since another page may have changed it. */
export function onReturn(use: (token: string) => void): void {
  addEventListener("pageshow", ({ persisted }) => persisted && use(savedToken()));
}
