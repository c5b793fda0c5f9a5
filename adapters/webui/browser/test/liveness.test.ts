// A view that is not live says so, and recovers.
import assert from "node:assert/strict";
import { afterEach, test } from "node:test";
import { row, signIn } from "./support/browser.ts";
import { Host } from "./support/host.ts";
import { eventually } from "./support/processes.ts";
import { readToken } from "./support/rig.ts";

const host = new Host();
const { rig } = host;
afterEach(() => rig.expose());

test("a token function that never returns is named, and asked again", async () => {
  await rig.announce({ authority: "frozen" });
  await host.embed(`<rollcall-fleet id="fleet"></rollcall-fleet>
    <script>let stuck = false; fleet.token = () => (stuck ? new Promise(() => {}) : "${readToken}");</script>`, async (page) => {
    await row(page, "frozen", "ALIVE").waitFor();
    await page.clock.install();
    await page.evaluate("stuck = true");
    for (const socket of rig.front.sockets.keys()) socket.destroy();
    await page.getByRole("alert").getByText(/token function has not answered.*This is the view of/).waitFor();
    await rig.vanish("frozen");
    await page.evaluate("stuck = false");
    await page.clock.fastForward(15_000);
    await row(page, "frozen", "LOST").waitFor();
  });
});

test("every paused element is marked", async () => {
  await rig.announce({ authority: "resting" });
  const tags = ["fleet", `worker authority="resting"`, "status", "status compact"];
  await host.embed(tags.map((tag) => `<div><rollcall-${tag} token="${readToken}"></div>`).join(""), async (page) => {
    await page.getByRole("heading", { name: "Spec" }).waitFor();
    await page.evaluate(`document.querySelectorAll("div > *").forEach((element) => (element.paused = true))`);
    await eventually(async () => assert.equal(await page.getByText(/Paused\. This is the view of/).count(), 3));
    await page.locator("[compact]").getByText("PAUSED").waitFor();
    await page.evaluate(`document.querySelectorAll("div > *").forEach((element) => (element.paused = false))`);
    await eventually(async () => assert.equal(await page.getByText(/paused/i).count(), 0));
  });
});

test("after silence, the view is dated by the last thing heard", () => host.visit(`${rig.url}/`, async (page) => {
  await page.clock.install({ time: new Date(2030, 0, 1, 10, 0) });
  await signIn(page, readToken);
  await page.getByText("LIVE", { exact: true }).waitFor();
  rig.front.goSilent();
  await page.clock.fastForward("02:00:00");
  await page.getByRole("alert").waitFor();
  assert.match(await page.getByRole("alert").innerText(), /This is the view of Jan 1, 10:0/);
  assert.match(await page.title(), /^Disconnected/);
}));

test("the title tells of a registry's outage", (t) => host.visit(`${rig.url}/`, async (page) => {
  await signIn(page, readToken);
  await page.getByText("LIVE", { exact: true }).waitFor();
  rig.freezeRedis(true);
  t.after(() => rig.freezeRedis(false));
  await eventually(async () => assert.match(await page.title(), /^(Degraded|Out of date)/));
  rig.freezeRedis(false);
  await rig.refresh();
  await eventually(async () => assert.doesNotMatch(await page.title(), /Degraded|Out of date/));
}));

test("the Backend.AI plugin says that the coordinator is down, and loads once it is back", () => {
  rig.hide();
  return host.plugIn("/rollcall-page", async (page) => {
    await page.getByText(`${rig.url} cannot be reached`).waitFor();
    rig.expose();
    await page.getByText("A token is needed").waitFor();
  });
});

test("a page whose origin is not allowed is told the flag, and so is the log", async () => {
  await rig.killCoordinator();
  rig.origins = [];
  await rig.start();
  await host.embed(`<rollcall-fleet token="${readToken}"></rollcall-fleet>`, async (page) => {
    await page.getByText(`start it with --allow-origin ${host.url}`).waitFor();
    await rig.logs(/is not allowed.*add it to allow-origin/);
    await rig.killCoordinator();
    await page.getByText("cannot be reached").waitFor();
    rig.origins = [host.url];
    await rig.start();
    await page.getByText("LIVE", { exact: true }).waitFor();
  });
});
