// The fleet page: <rollcall-fleet>, with its view kept in the URL and its token in the tab.
import "./fleet.css";
import { savedToken, saveToken } from "./token.ts";

const fleet = document.querySelector("rollcall-fleet")!;
const forget = document.getElementById("forget")!;
const root = document.documentElement;

function useToken(token: string): void {
  saveToken(token);
  fleet.token = token;
  forget.hidden = !token;
}

/** Only a change of tab or worker adds an entry to the history; searching and sorting replace the current one. */
function place(query: string): string {
  const view = new URLSearchParams(query);
  return JSON.stringify([view.get("tab"), view.get("worker")]);
}

useToken(savedToken());
fleet.addEventListener("rollcall-token", ({ detail }) => useToken(detail.token));
forget.addEventListener("click", () => useToken(""));

fleet.view = location.search.slice(1);
addEventListener("popstate", () => (fleet.view = location.search.slice(1)));
fleet.addEventListener("rollcall-view", () => {
  const method = place(fleet.view) === place(location.search) ? "replaceState" : "pushState";
  history[method](null, "", fleet.view ? `?${fleet.view}` : location.pathname);
});

// The title counts lost workers, so that a tab in the background shows them.
const title = document.title;
fleet.addEventListener("rollcall-status", ({ detail }) => {
  const lost = detail.lostWorkers - detail.archivedLostWorkers;
  document.title = lost ? `${lost} lost · ${title}` : title;
});
fleet.addEventListener("rollcall-connection", ({ detail }) => {
  document.title = detail.state === "disconnected" ? `Disconnected · ${title}` : title;
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.composedPath()[0] instanceof HTMLInputElement) return;
  event.preventDefault();
  void fleet.focusSearch();
});

const themeKey = "rollcall.theme";
root.dataset.theme = localStorage.getItem(themeKey) ?? "";
document.getElementById("theme")!.addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem(themeKey, root.dataset.theme);
});
