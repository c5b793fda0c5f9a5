import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { assertAccessible, main, row, signIn } from "./support/browser.ts";
import { examples, Host } from "./support/host.ts";
import { eventually } from "./support/processes.ts";
import { mint, readToken } from "./support/rig.ts";

let plainURL: string;
const host = new Host(async () => {
  const env = { PORT: "0", ROLLCALL_URL: rig.url, ROLLCALL_READ_TOKEN: readToken };
  plainURL = (await rig.run(process.execPath, [`${examples}plain/server.mjs`], env).prints(/(http:\S+)\n/))[1]!;
  rig.origins.push(plainURL);
});
const { rig, files }: Host = host;
const hasSockets = (want: number) => eventually(() => assert.equal(rig.front.sockets.size, want));

test("on another origin, under a strict policy, a killed worker turns LOST", main, () => host.visit(plainURL, async (page) => {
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
  await host.embed(`<main></main><script src="/react.js"></script>`, async (page) => {
    await row(page, "reactive", "ALIVE").click();
    await page.getByRole("heading", { name: "Proxy reactive" }).waitFor();
  });
});

test("the Backend.AI plugin pauses while inactive, catches up, and follows both dark markers", async () => {
  await rig.announce({ authority: "plugged" });
  await host.plugIn("/start", async (page) => {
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
  await host.embed(`<rollcall-worker authority="renewed" paused></rollcall-worker>`, async (page) => {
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
  await host.embed(element, async (page) => {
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

test("a host's own CSS variables can set ours, whatever their names", () => host.embed(`
  <style>
    :root { --background: rgb(1, 2, 3); --border: rgb(4, 5, 6); --accent: rgb(7, 8, 9); }
    rollcall-fleet { --rollcall-background: var(--background); --rollcall-border: var(--border); --rollcall-accent: var(--accent); }
  </style><rollcall-fleet></rollcall-fleet>`, async (page) => {
  const style = (selector: string, name: string) => page.locator(selector).evaluate((node, name) => getComputedStyle(node).getPropertyValue(name), name);
  assert.equal(await style("button.solid", "background-color"), "rgb(7, 8, 9)");
  assert.equal(await style("rollcall-fleet", "background-color"), "rgb(1, 2, 3)");
  await signIn(page, readToken);
  assert.equal(await style(".tiles button:last-child", "border-bottom-color"), "rgb(4, 5, 6)");
}));

test("the fleet has a width in a flex row and a dialog, and fits a narrow place", main, async () => {
  const fleet = `<rollcall-fleet token="${readToken}"></rollcall-fleet>`;
  await host.embed(`
    <div style="display: flex; width: 900px">${fleet}</div>
    <div style="display: flex; width: 300px"><section>${fleet}</section></div>
    <div style="display: grid; grid-template-columns: 1fr 1fr; width: 800px"><section>${fleet}</section></div>
    <dialog open>${fleet}</dialog>`, async (page) => {
    await eventually(async () => assert.equal(await page.getByText("LIVE", { exact: true }).count(), 4));
    assert.deepEqual(await page.locator("rollcall-fleet").evaluateAll((all) => all.map(({ clientWidth }) => clientWidth)), [900, 300, 400, 1152]);
  });
});

test("an element takes null for any property, names a bad endpoint, and can be hidden", async () => {
  await rig.announce({ authority: "nullable" });
  await host.embed(`<rollcall-worker id="worker" authority="nullable" token="${readToken}"></rollcall-worker>
    <rollcall-status compact hidden></rollcall-status>`, async (page) => {
    await page.getByText("nullable.test").waitFor();
    await page.evaluate("worker.authority = worker.endpoint = worker.theme = worker.token = null");
    await page.getByText("No worker is chosen").waitFor();
    await page.evaluate(`worker.endpoint = "http://"`);
    await page.getByText("The endpoint http:// is not a URL").waitFor();
    assert.equal(await page.locator("rollcall-status").isVisible(), false);
  });
});
