import assert from "node:assert/strict";
import { after, test } from "node:test";
import { BackendAI } from "./support/backendai.ts";
import { assertAccessible, names, row } from "./support/browser.ts";
import { button, fleetPages } from "./support/fleet-page.ts";
import { Host } from "./support/host.ts";
import { eventually } from "./support/processes.ts";
import { readToken, type Rig, secret } from "./support/rig.ts";

const [ada, bo] = ["aaaaaaaa-0000-4000-8000-000000000001", "bbbbbbbb-0000-4000-8000-000000000002"];
const backendAI = new BackendAI();
const host = new Host(async () => {
  await backendAI.start();
  rig.attachTo = backendAI.url;
  rig.lossGrace = "10m";
});
const rig: Rig = host.rig;
const onFleetPage = fleetPages(host);
after(() => backendAI.close());

test("an incident shows first what is broken and whose apps it affects", async () => {
  const rack = { labels: { rack: "r7" }, extra: { port_range: [10205, 10404] } };
  await rig.announce({ authority: "a-planned" }, { authority: "crash-1", ...rack }, { authority: "crash-2", ...rack }, { authority: "well" });
  await backendAI.openApps("crash-1", ada, 120);
  await backendAI.openApps("crash-2", bo, 2, "vscode");
  await backendAI.openApps("well", bo, 6);
  await rig.graphql(`mutation { cordonWorker(authority: "a-planned", reason: "moving") { __typename } }`);
  await onFleetPage("", async (page) => {
    const broken = page.getByRole("region", { name: "What is broken" });
    await page.getByText("368 free slots").waitFor();
    assert.equal(await broken.count(), 0);
    await rig.vanish("a-planned", "crash-1", "crash-2");
    await broken.getByText(/2 workers lost unexpectedly.*crash-1, crash-2\s+\(went missing\)\.\s+All have rack=r7/s).waitFor();
    await broken.getByText(/122 apps of 2 users are on lost workers\.\s+Most affected: aaaaaaaa \(120\), bbbbbbbb \(2\)/).waitFor();
    assert.deepEqual(await names(page), ["crash-1", "crash-2", "a-planned", "well"]);
    assert.equal(await row(page, "crash-1").locator(".apps").innerText(), "120");

    await button(page, "Show whose").click();
    await page.locator(".card", { hasText: bo }).getByRole("button", { name: "crash-2" }).first().click();
    const panel = page.locator("rollcall-worker");
    await panel.getByText(/It turned LOST [\d.]+s after its last recorded sign of life/).waitFor();
    assert.equal(await panel.getByText("vscode").count(), 2);
    await assertAccessible(page);
    await page.getByRole("button", { name: "Capacity 90 free slots" }).click();
    await page.getByRole("row", { name: "HTTP interactive 1 6 90" }).waitFor();
  });
});

test("a viewer sees how many apps are affected, and not whose", () => onFleetPage("worker=crash-1", async (page) => {
  await page.getByText("122 apps are on lost workers.").waitFor();
  await page.getByText("120 apps. Only an operator's token may list them.").waitFor();
  assert.equal(await page.getByText("aaaaaaaa").or(page.getByRole("checkbox")).count(), 0);
}, { token: readToken }));

test("whose apps they are goes when a token function turns from an operator's token to a viewer's", () =>
  host.embed(`<rollcall-fleet id="fleet" view="tab=apps"></rollcall-fleet>`, async (page) => {
    await page.evaluate(`current = "${secret}"; fleet.token = () => current`);
    await page.locator(".card", { hasText: ada }).waitFor();
    await page.evaluate(`current = "${readToken}"`);
    for (const socket of rig.front.sockets.keys()) socket.destroy();
    await page.getByText("122 apps. Only an operator's token may list them.").waitFor({ timeout: 20_000 });
  }));

test("a drain waits for the last app, and stops if a cordon is lifted", async () => {
  await rig.announce({ authority: "drain-1" }, { authority: "drain-2" });
  for (const authority of ["drain-1", "drain-2"]) await backendAI.openApps(authority, ada, 3);
  await onFleetPage("q=drain", async (page) => {
    for (const authority of ["drain-1", "drain-2"]) {
      await page.getByLabel(`Select ${authority}`).click();
      await button(page, "Drain…").click();
      await button(page, "Drain").click();
      await page.getByText(`waiting for 3 apps on ${authority}`).waitFor();
      await row(page, authority, "cordoned").waitFor();
    }
    await backendAI.closeApps("drain-1");
    await page.getByText("Drained: no app is left on drain-1.").waitFor();
    await button(page, "Activity").click();
    for (const authority of ["drain-1", "drain-2"]) await rig.graphql(`mutation { uncordonWorker(authority: "${authority}") { __typename } }`);
    await page.getByText("The drain has stopped: the cordon is gone from drain-2").waitFor();
    await page.getByText("Drained:").waitFor({ state: "detached" });

    await rig.graphql(`mutation { cordonWorker(authority: "drain-1", reason: "brief", expiresAt: "2099-01-01T00:00:00Z") { __typename } }`);
    await button(page, "Workers").click();
    await row(page, "drain-1", "cordoned").getByRole("checkbox").click();
    await button(page, "Drain…").click();
    await page.getByText("The cordon that is already on drain-1 ends by itself").waitFor();
  });
});

test("a hold that was ended stays so under the next leader", async () => {
  const killLeader = await rig.startSuccessor();
  await onFleetPage("tab=discovery", async (page) => {
    await rig.sendToRedis([["FLUSHALL"]]);
    await rig.logs(/registry is in doubt/);
    await button(page, "End the hold…").click();
    await button(page, "End the hold").click();
    await page.getByText("Hold ends in").waitFor({ state: "detached" });
    await killLeader();
    await eventually(() => rig.graphql("mutation { refreshDiscovery { added } }"));
    await page.reload();
    await page.getByText("Backends").waitFor();
    assert.equal(await page.getByText("Hold ends in").count(), 0);
  });
});
