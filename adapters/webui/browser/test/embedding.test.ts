import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { after, before, test } from "node:test";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import type { Browser, Page } from "playwright-core";
import { assertAccessible, launch, row, signIn, withPage } from "./support/browser.ts";
import { listen } from "./support/front.ts";
import { eventually } from "./support/processes.ts";
import { mint, readToken, Rig } from "./support/rig.ts";

const examples = fileURLToPath(new URL("../../../../docs/examples/", import.meta.url));
const rig = new Rig();
let browser: Browser;
let plainURL: string;
let hostURL: string;

/** A host application on an origin of its own, which serves whatever a test puts here. */
const files = new Map<string, string>();
const host = createServer(({ url = "" }, response) => {
  response.setHeader("Content-Type", url.endsWith(".js") ? "text/javascript" : "text/html");
  response.end(url === "/rollcall-token" ? mint(3600) : files.get(url));
});

before(async () => {
  await rig.prepare();
  const env = { PORT: "0", ROLLCALL_URL: rig.url, ROLLCALL_READ_TOKEN: readToken };
  plainURL = (await rig.run(process.execPath, [`${examples}plain/server.mjs`], env).prints(/(http:\S+)\n/))[1]!;
  hostURL = `http://127.0.0.1:${await listen(host)}`;
  rig.origins = [plainURL, hostURL];
  await rig.start();
  browser = await launch();
});
after(async () => {
  await Promise.all([browser?.close(), rig.close()]);
  host.close();
});

function onHostPage(body: string, use: (page: Page) => Promise<void>): Promise<void> {
  files.set("/", `<!doctype html><body>${body}`);
  return withPage(browser, async (page) => {
    await page.goto(hostURL);
    await use(page);
  });
}

const embed = () => `<script type="module" src="${rig.url}/embed/rollcall.js"></script>`;
const hasSockets = (want: number) => eventually(() => assert.equal(rig.front.sockets.size, want));

test("on another origin, under a strict policy, a killed worker turns LOST", () => withPage(browser, async (page) => {
  await page.goto(plainURL);
  await page.getByText("No workers yet").waitFor();
  const worker = rig.worker("far");
  await row(page, "far", "ALIVE").click();
  await page.getByRole("heading", { name: "Timeline" }).waitFor();
  await worker.kill();
  await row(page, "far", "LOST").waitFor();
  await page.getByText("far is LOST").waitFor();
  await page.getByText("0 alive, 1 lost").waitFor();
  await hasSockets(1);
  await assertAccessible(page);
}));

test("the React example passes a token callback and hears events", async () => {
  const { outputFiles } = await build({
    stdin: {
      contents: `import { createRoot } from "react-dom/client"; import { Proxies } from "./Proxies.tsx";
        createRoot(document.querySelector("main")).render(<Proxies />);`,
      loader: "jsx",
      resolveDir: `${examples}react`,
    },
    nodePaths: [fileURLToPath(new URL("../node_modules", import.meta.url))],
    jsx: "automatic",
    bundle: true,
    write: false,
  });
  files.set("/react.js", outputFiles[0]!.text);
  await rig.announce({ authority: "reactive" });
  await onHostPage(`<main></main><script src="/react.js"></script>${embed()}`, async (page) => {
    await row(page, "reactive", "ALIVE").click();
    await page.getByRole("heading", { name: "Proxy reactive" }).waitFor();
  });
});

test("the Backend.AI plugin pauses while inactive, catches up, and follows both dark markers", async () => {
  const source = await readFile(`${examples}backendai/rollcall-page.js`, "utf8");
  files.set("/dist/plugins/rollcall-page.js", source.replace("http://127.0.0.1:10200", rig.url));
  await rig.announce({ authority: "plugged" });
  const loader = `import "/dist/plugins/rollcall-page.js"; window.plugin = document.body.appendChild(document.createElement("rollcall-page"));`;
  await onHostPage(`<script type="module">${loader}</script>`, async (page) => {
    assert.deepEqual(await page.evaluate("[plugin.menuitem, plugin.permission, plugin.active]"), ["App proxies", "superadmin", false]);
    await page.evaluate("plugin.active = true");
    await signIn(page, readToken);
    await row(page, "plugged", "ALIVE").waitFor();

    await page.evaluate("plugin.active = false");
    await hasSockets(0);
    await rig.vanish("plugged");
    await page.evaluate("plugin.active = true");
    await row(page, "plugged", "LOST").waitFor();

    const [light, dark] = ["rgb(255, 255, 255)", "rgb(20, 24, 31)"];
    for (const [change, want] of [
      ["document.documentElement.dataset.theme = 'dark'", dark],
      ["delete document.documentElement.dataset.theme", light],
      ["document.body.className = 'dark-theme'", dark],
      ["document.body.style.setProperty('--rollcall-background', 'rgb(1, 2, 3)')", "rgb(1, 2, 3)"],
    ] as const) {
      await page.evaluate(change);
      await eventually(async () => {
        assert.equal(await page.locator("rollcall-table").evaluate((table) => getComputedStyle(table).backgroundColor), want, change);
      });
    }
  });
});

test("a token callback is asked again when its token expires", async () => {
  await rig.announce({ authority: "renewed" });
  await onHostPage(`${embed()}<rollcall-worker authority="renewed" paused></rollcall-worker>`, async (page) => {
    // Each token lasts longer than the one before, so that even a slow machine gets to use one.
    let asked = 0;
    await page.exposeFunction("mint", () => mint(2 * ++asked));
    await page.evaluate(`Object.assign(document.querySelector("rollcall-worker"), { token: () => mint(), paused: false }) && 0`);
    await page.getByText("It has a live instance").waitFor();
    const before = asked;
    await eventually(() => assert.ok(asked > before, "no new token was asked for"));
    await rig.vanish("renewed");
    await page.getByText("Nothing says that this was meant").waitFor();
  });
});

test("an element follows its attributes, and closes its socket when it is removed", async () => {
  await rig.announce({ authority: "first" });
  const element = `<rollcall-worker endpoint="${rig.url}/graphql" token="${readToken}" authority="first"></rollcall-worker>`;
  await onHostPage(embed() + element, async (page) => {
    const worker = page.locator("rollcall-worker");
    await worker.getByText("first.test").waitFor();
    await worker.evaluate((node) => node.setAttribute("authority", "second"));
    await worker.getByText("no worker with this authority").waitFor();
    await rig.announce({ authority: "second" });
    await worker.getByText("second.test").waitFor();
    await worker.evaluate((node) => node.remove());
    await hasSockets(0);
  });
});
