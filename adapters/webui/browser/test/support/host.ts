import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { after, before } from "node:test";
import { fileURLToPath } from "node:url";
import type { Browser, BrowserContextOptions, Page } from "playwright-core";
import { launch, withPage } from "./browser.ts";
import { listen } from "./front.ts";
import { mint, Rig } from "./rig.ts";

export const examples = fileURLToPath(new URL("../../../../../docs/examples/", import.meta.url));

/** A host application on an origin of its own, with a coordinator and a browser, for all the tests of a file. */
export class Host {
  rig = new Rig();
  url = "";
  /** What it serves, by path. */
  files = new Map<string, string>();

  #browser?: Browser;
  #server = createServer(({ url = "" }, response) => {
    response.setHeader("Content-Type", url.endsWith(".js") ? "text/javascript" : "text/html");
    response.end(url === "/rollcall-token" ? mint(3600) : this.files.get(url));
  });

  /** `prepare` runs before the coordinator starts, and may change its allowed origins. */
  constructor(prepare?: () => Promise<void>) {
    before(async () => {
      await this.rig.prepare();
      this.url = `http://127.0.0.1:${await listen(this.#server)}`;
      this.rig.origins = [this.url];
      await prepare?.();
      [this.#browser] = await Promise.all([launch(), this.rig.start()]);
    });
    after(async () => {
      await Promise.all([this.#browser?.close(), this.rig.close()]);
      this.#server.close();
    });
  }

  visit(url: string, use: (page: Page) => Promise<void>, options?: BrowserContextOptions): Promise<void> {
    return withPage(this.#browser!, async (page) => {
      await page.goto(url);
      await use(page);
    }, options);
  }

  /** Opens a page with this body and the components. An element with an id is a global of that name. */
  embed(body: string, use: (page: Page) => Promise<void>): Promise<void> {
    this.files.set("/", `<!doctype html><body>${body}<script type="module" src="${this.rig.url}/embed/rollcall.js"></script>`);
    return this.visit(this.url, use);
  }

  /** Loads the plugin as Backend.AI's web UI does, which leaves `active` alone until the user navigates. */
  async plugIn(path: string, use: (page: Page) => Promise<void>): Promise<void> {
    const source = await readFile(`${examples}backendai/rollcall-page.js`, "utf8");
    this.files.set("/dist/plugins/rollcall-page.js", source.replace("http://127.0.0.1:10200", this.rig.url));
    this.files.set(path, `<!doctype html><body><script type="module">
      import "/dist/plugins/rollcall-page.js";
      window.plugin = document.body.appendChild(document.createElement("rollcall-page"));
    </script>`);
    return this.visit(this.url + path, use);
  }
}
