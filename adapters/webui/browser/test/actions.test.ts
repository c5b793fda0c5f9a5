import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { assertAccessible, names, row } from "./support/browser.ts";
import { button, fleetPages } from "./support/fleet-page.ts";
import { Host } from "./support/host.ts";
import { eventually } from "./support/processes.ts";
import { mint, type Rig, secret } from "./support/rig.ts";

const host = new Host(async () => void (rig.lossGrace = "10m"));
const rig: Rig = host.rig;
const onFleetPage = fleetPages(host);

const asColleague = (mutation: string) => rig.graphql(`mutation { ${mutation} { __typename } }`, {}, mint(60, secret, "mina"));
const cordonAsColleague = (authority: string, reason = "bad disk") => asColleague(`cordonWorker(authority: "${authority}", reason: "${reason}")`);

async function cordonOf(authority: string): Promise<string | undefined> {
  const { worker } = await rig.graphql<{ worker: { cordon?: { reason: string } } }>(`{ worker(authority: "${authority}") { cordon { reason } } }`);
  return worker.cordon?.reason;
}

async function fillCordon(page: Page, reason: string): Promise<void> {
  await button(page, "Cordon…").click();
  await page.getByLabel("Reason").fill(reason);
}

test("Enter pressed again after a cordon does nothing, and the focus stays in the panel", async () => {
  await rig.announce({ authority: "twice" });
  await onFleetPage("worker=twice", async (page) => {
    let mutations = 0;
    page.on("request", (request) => request.postData()?.includes("mutation") && mutations++);
    await fillCordon(page, "kernel");
    await page.keyboard.press("Enter");
    await page.keyboard.press("Enter");
    await row(page, "twice", "cordoned").waitFor();
    await page.getByRole("button", { name: "Uncordon" }).waitFor();
    await page.getByLabel("Reason").waitFor({ state: "detached" });
    await page.keyboard.press("Enter");
    await page.keyboard.press("Enter");
    assert.equal(await cordonOf("twice"), "kernel");
    assert.equal(mutations, 1);
  });
});

test("the focus is kept when the button that had it goes", async () => {
  await rig.announce({ authority: "focused" });
  await onFleetPage("worker=focused", async (page) => {
    await button(page, "Retire…").click();
    await button(page, "Retire").press("Enter");
    await button(page, "Retire…").waitFor({ state: "detached" });
    await button(page, "Retire").waitFor({ state: "detached" });
    assert.ok(await page.locator("rollcall-worker").evaluate((panel) => panel.matches(":focus-within")));
  });
});

test("a cordon's time left is not rounded down, and it says who set it", async () => {
  await rig.announce({ authority: "timed" });
  await asColleague(`cordonWorker(authority: "timed", reason: "r", expiresAt: "${new Date(Date.now() + 2 * 3_600_000 - 1000).toISOString()}")`);
  await onFleetPage("worker=timed", async (page) => {
    await page.getByText(/for (2h|1h 5\dm) more/).waitFor();
    await page.getByText("Cordoned by mina").waitFor();
    await page.getByRole("region", { name: "History" }).getByText("by mina").waitFor();
  });
});

test("a colleague's cordon is neither replaced nor lifted unseen", async () => {
  await rig.announce({ authority: "shared" });
  await onFleetPage("worker=shared", async (page) => {
    await fillCordon(page, "mine");
    await cordonAsColleague("shared");
    await button(page, "Cordon").click();
    await page.getByRole("alert").getByText(/mina.*bad disk/).waitFor();
    await button(page, "Uncordon…").click();
    await button(page, "Uncordon").waitFor();
    await cordonAsColleague("shared", "on fire");
    await button(page, "Uncordon").click();
    await page.getByRole("alert").getByText(/mina.*on fire/).waitFor();
    assert.equal(await cordonOf("shared"), "on fire");
  });
});

test("a failure stays with its worker", async () => {
  await rig.announce({ authority: "left-1" }, { authority: "left-2" });
  await onFleetPage("q=left&worker=left-1", async (page) => {
    await fillCordon(page, "slow");
    const held = new Promise<() => Promise<void>>((resolve) => {
      void page.route("**/graphql", (route) => (route.request().postData()!.includes("mutation") ? resolve(() => route.abort()) : route.continue()));
    });
    await button(page, "Cordon").click();
    const fail = await held;
    await row(page, "left-2").click();
    await page.locator("rollcall-worker").getByText("left-2.test").waitFor();
    await fail();
    await page.getByRole("alert").waitFor();
    assert.equal(await page.locator("rollcall-worker").getByRole("alert").count(), 0);
    assert.match(await page.getByRole("alert").innerText(), /Cordoning left-1 failed/);
  });
});

test("a cordon while disconnected says that it failed, and can be sent again", async () => {
  await rig.announce({ authority: "offline" });
  await onFleetPage("worker=offline", async (page) => {
    await fillCordon(page, "later");
    rig.hide();
    for (const socket of rig.front.sockets.keys()) socket.destroy();
    await page.getByText("Disconnected.").waitFor();
    await button(page, "Cordon").click();
    await page.getByText("Cordoning offline failed: The page is not connected").waitFor().finally(() => rig.expose());
    await page.getByText("LIVE", { exact: true }).waitFor();
    await button(page, "Cordon").click();
    await eventually(async () => assert.equal(await cordonOf("offline"), "later"));
  });
});

test("many rows are cordoned, uncordoned and archived, and the archived stay hidden until asked for", async () => {
  const inference = { accepted_traffics: ["inference"] };
  await rig.announce(...[1, 2, 3, 4].map((i) => ({ authority: `bulk-${i}`, extra: inference })));
  await rig.vanish("bulk-4");
  await cordonAsColleague("bulk-3");
  await onFleetPage("q=bulk&sort=authority", async (page) => {
    await page.getByLabel("Select bulk-1").click();
    await page.getByLabel("Select bulk-3").click({ modifiers: ["Shift"] });
    await page.getByText("3 selected").waitFor();
    assert.equal(await button(page, "Drain…").count(), 0, "apps are unknown without --attach");
    await fillCordon(page, "new switch");
    await page.getByText("This leaves no worker for new HTTP inference apps.").waitFor();
    await assertAccessible(page);
    await button(page, "Cordon").click();
    await page.getByText("Cordoned 2 workers.").waitFor();
    await page.getByText("No worker can take a new HTTP inference app.").waitFor();
    assert.deepEqual(await Promise.all([1, 2, 3, 4].map((i) => cordonOf(`bulk-${i}`))), ["new switch", "new switch", "bad disk", undefined]);

    await row(page, "bulk-2", "cordoned").waitFor();
    await page.getByLabel("Select all").click();
    await button(page, "Uncordon…").click();
    await button(page, "Uncordon").click();
    await page.getByText("Uncordoned 2 workers. Somebody else's cordon stays on bulk-3").waitFor();

    for (const key of ["Home", "x", "End", "x"]) await page.getByRole("grid").press(key);
    await page.getByText("2 selected").waitFor();
    await button(page, "Archive…").click();
    await button(page, "Archive").click();
    await page.getByText("Archived 1 worker.").waitFor();
    await page.reload();
    await eventually(async () => assert.deepEqual(await names(page), ["bulk-1", "bulk-2", "bulk-3"]));
    await page.getByRole("button", { name: "1 Archived" }).click();
    await eventually(async () => assert.deepEqual(await names(page), ["bulk-4"]));
  });
});

test("a worker that has come back is not retired on an old question", async () => {
  await rig.announce({ authority: "back" });
  await rig.vanish("back");
  await onFleetPage("worker=back", async (page) => {
    await button(page, "Retire…").click();
    await button(page, "Retire").waitFor();
    await rig.announce({ authority: "back" });
    await button(page, "Retire").click();
    await page.getByText("Retiring back failed: It is ALIVE again.").waitFor();
  });
});

test("a selection says what is hidden, and its form takes no stray tap and never comes back empty", async () => {
  await rig.announce({ authority: "picked" }, { authority: "sighted" });
  await onFleetPage("q=picked", async (page) => {
    await page.getByLabel("Select picked").click();
    await page.getByLabel("Search").fill("sighted");
    await page.getByText("1 hidden by the filters").waitFor();
    await fillCordon(page, "  ");
    assert.ok(await page.getByLabel("Reason").evaluate((input: HTMLInputElement) => !input.checkValidity()));
    const atFirst = await button(page, "Cordon").evaluate((confirm) => {
      confirm.style.animation = "none";
      confirm.getBoundingClientRect();
      confirm.style.animation = "";
      return getComputedStyle(confirm).pointerEvents;
    });
    assert.equal(atFirst, "none");
    await page.getByRole("button", { name: "Capacity" }).click();
    await button(page, "Workers").click();
    await page.getByText("1 selected").waitFor();
    assert.equal(await page.getByLabel("Reason").count(), 0);
  });
});

test("a refresh's result goes when it is outdated", () => onFleetPage("tab=discovery", async (page) => {
  await page.clock.setFixedTime(Date.now());
  await button(page, "Refresh now").click();
  await page.getByText("Refreshed: nothing changed.").waitFor();
  await rig.announce({ authority: "newcomer" });
  await page.getByText("Refreshed: nothing changed.").waitFor({ state: "detached" });
}));

test("ending a hold asks first, and its button is not where Refresh now was", () => onFleetPage("tab=discovery", async (page) => {
  const place = await button(page, "Refresh now").boundingBox();
  await rig.sendToRedis([["FLUSHALL"]]);
  await page.getByText(/\d+ workers? held/).waitFor();
  await page.getByRole("button", { name: "End the hold" }).click();
  await page.getByText(/^(\d+) of \1 ALIVE workers? would turn LOST now/).waitFor();
  assert.deepEqual(await button(page, "Refresh now").boundingBox(), place);
  await page.keyboard.press("Enter");
  await page.getByText("would turn LOST").waitFor({ state: "detached" });
  assert.ok(await page.getByText("Hold ends in").isVisible(), "Enter cancels");
  await button(page, "End the hold…").click();
  await button(page, "End the hold").click();
  await page.getByText(/Refreshed: \d+ lost/).waitFor();
  await page.getByText("A refresh was last forced by api-secret").waitFor();
}));
