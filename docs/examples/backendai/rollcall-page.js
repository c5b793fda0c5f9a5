// A page plugin for Backend.AI's web UI. The file's name must be the element's.

const coordinator = "http://127.0.0.1:10200";

class RollcallPage extends HTMLElement {
  menuitem = "App proxies";
  permission = "superadmin";

  #fleet = document.createElement("rollcall-fleet");

  constructor() {
    super();
    this.#fleet.style.height = "calc(100dvh - 8rem)";
    this.active = false;
    this.attachShadow({ mode: "open" }).append(this.#fleet);
    // The web UI passes no token, so the element asks for one. Keep it while the tab is open.
    this.#fleet.token = sessionStorage.getItem("rollcall.token");
    this.#fleet.addEventListener("rollcall-token", ({ detail }) => sessionStorage.setItem("rollcall.token", detail.token));
  }

  get active() {
    return !this.#fleet.hidden;
  }

  /** The web UI keeps every page mounted, and sets this on navigation. */
  set active(active) {
    this.#fleet.hidden = this.#fleet.paused = !active;
  }
}

customElements.define("rollcall-page", RollcallPage);

// Not awaited: the web UI waits for its plugins, and must start while the coordinator is down.
import(`${coordinator}/embed/rollcall.js`).catch((error) => console.error("rollcall did not load", error));
