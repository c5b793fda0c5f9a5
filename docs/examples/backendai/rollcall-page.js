// A page plugin for Backend.AI's web UI. The file's name must be the element's.

const coordinator = "http://127.0.0.1:10200";
const tag = "rollcall-page";
const tokenKey = "rollcall.token";

class RollcallPage extends HTMLElement {
  menuitem = "App proxies";
  permission = "superadmin";

  #page = document.createElement("div");
  #notice = Object.assign(document.createElement("p"), { role: "status", textContent: "Loading…" });
  #forget = Object.assign(document.createElement("button"), { textContent: "Forget token", hidden: true });
  /** @type {HTMLElementTagNameMap["rollcall-fleet"] | undefined} */
  #fleet;

  constructor() {
    super();
    this.#page.append(this.#notice);
    this.attachShadow({ mode: "open" }).append(this.#page);
    // The web UI sets `active` only on navigation, so not after a reload.
    this.active = location.pathname.split("/")[1] === tag;
    // Not awaited: the web UI waits for its plugins, and must start while the coordinator is down.
    void this.#load().then(() => this.#showFleet());
  }

  get active() {
    return !this.#page.hidden;
  }

  /** The web UI keeps every page mounted. */
  set active(active) {
    this.#page.hidden = !active;
    if (this.#fleet) this.#fleet.paused = !active;
  }

  async #load() {
    for (let attempt = 1; ; attempt++) {
      try {
        // A browser remembers that an import failed, so each attempt has its own URL.
        return await import(`${coordinator}/embed/rollcall.js?attempt=${attempt}`);
      } catch {
        this.#notice.textContent = `The rollcall coordinator at ${coordinator} cannot be reached. Start it, or correct the address in ${tag}.js. Retrying.`;
        do await new Promise((resolve) => setTimeout(resolve, 2000));
        while (!this.active);
      }
    }
  }

  #showFleet() {
    const fleet = (this.#fleet = document.createElement("rollcall-fleet"));
    fleet.style.height = "calc(100dvh - 10rem)";
    fleet.paused = !this.active;

    // The web UI passes no token, so the element asks for one. Keep it while the tab is open.
    /** @param {string} token */
    const use = (token) => {
      sessionStorage.setItem(tokenKey, token);
      fleet.token = token;
      this.#forget.hidden = !token;
    };
    use(sessionStorage.getItem(tokenKey) ?? "");
    // A page from the back-forward cache cannot tell whether the token was forgotten meanwhile.
    addEventListener("pageshow", ({ persisted }) => persisted && use(""));
    fleet.addEventListener("rollcall-token", ({ detail }) => use(detail.token));
    this.#forget.addEventListener("click", () => use(""));
    this.#forget.style.marginTop = "0.5rem";
    this.#notice.replaceWith(fleet, this.#forget);
  }
}

customElements.define(tag, RollcallPage);
