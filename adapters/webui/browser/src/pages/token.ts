// The fleet page and the playground share a token for as long as the tab is open.
const key = `rollcall.token:${new URL(".", location.href).pathname}`;

export function savedToken(): string {
  return sessionStorage.getItem(key) ?? "";
}

export function saveToken(token: string): void {
  if (token) sessionStorage.setItem(key, token);
  else sessionStorage.removeItem(key);
}

/** Passes on the saved token when the page returns from the back-forward cache, since another page may have changed it. */
export function onReturn(use: (token: string) => void): void {
  addEventListener("pageshow", ({ persisted }) => persisted && use(savedToken()));
}
