// Access ends when it should.
import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { follow, goBack, main, row, signIn } from "./support/browser.ts";
import { Host } from "./support/host.ts";
import { enterToken, hasResult, run } from "./support/playground.ts";
import { eventually } from "./support/processes.ts";
import { mint, readToken, secret } from "./support/rig.ts";

const host = new Host();
const { rig } = host;
const forget = (page: Page) => page.getByRole("button", { name: "Forget token" }).click();

test("Back does not return a forgotten token, or what it read, from the back-forward cache", main, async () => {
  await rig.announce({ authority: "private" });
  await host.visit(`${rig.url}/`, async (page) => {
    await signIn(page, secret);
    await row(page, "private").waitFor();
    // Chromium caches a page with an open WebSocket and Firefox does not, so close it.
    await page.evaluate(`document.querySelector("rollcall-fleet").paused = true`);
    await follow(page, "Playground");
    await run(page, "Workers");
    await hasResult(page, /"private"/);
    await follow(page, "rollcall");
    await forget(page);
    await page.getByText("A token is needed").waitFor();

    await goBack(page);
    await hasResult(page, /UNAUTHENTICATED/);
    assert.equal(await page.evaluate(`document.querySelector("header input").value`), "");
    await goBack(page);
    const shown = () => page.evaluate<string>(`document.querySelector("rollcall-fleet").shadowRoot.innerHTML`);
    await eventually(async () => assert.doesNotMatch(await shown(), /<rollcall-table/));
    await page.evaluate(`document.querySelector("rollcall-fleet").paused = false`);
    await eventually(async () => assert.match(await shown(), /A token is needed/));
  });
});

test("forgetting the token clears the fleet at once, even with the coordinator away", async (t) => {
  t.after(() => rig.expose());
  await rig.announce({ authority: "private" });
  await host.visit(`${rig.url}/?worker=private`, async (page) => {
    await signIn(page, secret);
    await row(page, "private").waitFor();
    await page.getByRole("heading", { name: "Spec" }).waitFor();
    rig.hide();
    await forget(page);
    await page.getByText("Disconnected.").waitFor();
    assert.equal(await page.getByText("private.test").count(), 0);
  });
});

test("each element has the rights of its own token function, and loses them when that is replaced", main, async () => {
  await rig.announce({ authority: "shared" });
  await host.embed(`
    <rollcall-worker id="one" authority="shared"></rollcall-worker><rollcall-worker id="two" authority="shared"></rollcall-worker>
    <script>one.token = () => "${secret}"; two.token = () => "${readToken}";</script>`, async (page) => {
    const mayCordon = (want: number[]) => eventually(async () => {
      assert.equal(await page.getByRole("heading", { name: "Spec" }).count(), 2);
      assert.deepEqual(await Promise.all(["#one", "#two"].map((id) => page.locator(id).getByRole("button", { name: "Cordon…" }).count())), want);
    });
    await mayCordon([1, 0]);
    await page.evaluate("void ([one.token, two.token] = [two.token, one.token])");
    await mayCordon([0, 1]);

    await page.evaluate(`void (two.token = () => { throw new Error("signed out"); })`);
    await page.getByText("token function failed (signed out)").waitFor();
    assert.equal(await page.locator("#two").getByText("shared.test").count(), 0);
  });
});

test("a host that makes a new token function at each event settles, and misses no change", async () => {
  await rig.announce({ authority: "inline" });
  await host.embed(`<rollcall-fleet id="fleet"></rollcall-fleet><script>
    const heard = [];
    const render = () => (fleet.token = () => fetch("/rollcall-token").then((response) => response.text()));
    for (const name of ["connection", "status", "load", "change"]) addEventListener("rollcall-" + name, () => (heard.push(name), render()));
    render();
  </script>`, async (page) => {
    await row(page, "inline", "ALIVE").waitFor();
    await rig.vanish("inline");
    await row(page, "inline", "LOST").waitFor();
    await page.getByText("LIVE", { exact: true }).waitFor();
    assert.deepEqual(await page.evaluate(`heard.filter((name) => name !== "status")`), ["connection", "connection", "load", "change"]);
  });
});

test("a refused token can be tried again", () => host.visit(`${rig.url}/`, async (page) => {
  const token = mint(3600);
  await page.route("**/graphql", (route) => route.fulfill({ status: 401 }));
  await signIn(page, token);
  await page.getByText("That token is wrong").waitFor();
  await page.unrouteAll();
  await signIn(page, token);
  await page.getByText("LIVE", { exact: true }).waitFor();
}));

test("the Backend.AI plugin shows after a reload, and forgets its token for good", async () => {
  await rig.announce({ authority: "private" });
  await host.plugIn("/rollcall-page", async (page) => {
    await signIn(page, readToken);
    await row(page, "private").waitFor();
    await page.reload();
    await row(page, "private").waitFor();
    await forget(page);
    await page.getByText("A token is needed").waitFor();
    await page.reload();
    await page.getByText("A token is needed").waitFor();
  });
});

test("forgetting the token in the playground ends its subscription", () => host.visit(`${rig.url}/playground`, async (page) => {
  await enterToken(page, readToken);
  await run(page, "Watch");
  await eventually(() => assert.equal(rig.front.sockets.size, 1));
  await forget(page);
  await eventually(() => assert.equal(rig.front.sockets.size, 0));
}));
