// The fleet page: <rollcall-fleet>, with its view kept in the URL and its token in the tab.
import "./fleet.css";
import type { Discovery } from "../client/types.ts";
import { onReturn, savedToken, saveToken } from "./token.ts";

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
onReturn(useToken);
fleet.addEventListener("rollcall-token", ({ detail }) => useToken(detail.token));
forget.addEventListener("click", () => useToken(""));

fleet.view = location.search.slice(1);
addEventListener("popstate", () => (fleet.view = location.search.slice(1)));
fleet.addEventListener("rollcall-view", () => {
  const method = place(fleet.view) === place(location.search) ? "replaceState" : "pushState";
  history[method](null, "", fleet.view ? `?${fleet.view}` : location.pathname);
});

// The title is all that a tab in the background shows, so it is plain only while all is well.
const title = document.title;
const stateTitles = { connecting: "Connecting", live: "", disconnected: "Disconnected", unauthenticated: "Signed out" };
const healthTitles: Record<Discovery["health"], string> = { HEALTHY: "", DEGRADED: "Degraded", UNAVAILABLE: "Out of date" };
const setTitle = (...news: string[]) => (document.title = [...news.filter(Boolean), title].join(" · "));
fleet.addEventListener("rollcall-connection", ({ detail }) => setTitle(stateTitles[detail.state]));
fleet.addEventListener("rollcall-status", ({ detail }) => {
  const lost = detail.lostWorkers - detail.archivedLostWorkers;
  setTitle(healthTitles[detail.health], lost ? `${lost} lost` : "");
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
