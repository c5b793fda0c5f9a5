import assert from "node:assert/strict";
import { createServer } from "node:http";
import { after, before, test } from "node:test";
import type { Browser, BrowserContextOptions, Page } from "playwright-core";
import { assertAccessible, launch, main, names, row, signIn, withPage } from "./support/browser.ts";
import { listen } from "./support/front.ts";
import { eventually } from "./support/processes.ts";
import { readToken, Rig, secret } from "./support/rig.ts";

// The tests share one fleet, which starts empty and ends large. Each names its own workers.
const rig = new Rig();
let browser: Browser;

before(async () => {
  await rig.prepare();
  await rig.start();
  browser = await launch();
});
after(() => Promise.all([browser?.close(), rig.close()]));

function onFleetPage(view: string, use: (page: Page) => Promise<void>, options?: BrowserContextOptions): Promise<void> {
  return withPage(browser, async (page) => {
    await page.goto(`${rig.url}/?${view}`);
    await signIn(page, secret);
    await page.getByText("LIVE", { exact: true }).waitFor();
    await use(page);
  }, options);
}

const showsNames = (page: Page, want: string[]) => eventually(async () => assert.deepEqual(await names(page), want));
const hasQuery = (page: Page, want: string) => eventually(() => assert.equal(new URL(page.url()).search, want));

test("asks for a token, keeps it over a reload, and says how to add the first worker", () => withPage(browser, async (page) => {
  await page.goto(`${rig.url}/`);
  await signIn(page, "wrong");
  await page.getByText("That token is wrong").waitFor();
  await assertAccessible(page);
  await signIn(page, readToken);
  await page.getByText("No workers yet").waitFor();
  await page.reload();
  await page.getByText(/rollcall worker\s+\\\s+--discovery redis:\/\/127\.0\.0\.1/).waitFor();
  await assertAccessible(page);
  await page.getByRole("button", { name: "Forget token" }).click();
  await page.getByText("A token is needed").waitFor();
}));

test("a killed worker turns LOST without a reload, and the page says why", main, () => onFleetPage("", async (page) => {
  const worker = rig.worker("mortal");
  await row(page, "mortal", "ALIVE").click();
  await worker.kill();
  await row(page, "mortal", "LOST").waitFor();
  await page.locator("rollcall-worker").getByText("Nothing says that this was meant").waitFor();
  await page.locator("rollcall-worker rect.LOST").first().waitFor();
  await eventually(async () => assert.match(await page.title(), /^\d+ lost/));
  await eventually(() => assert.equal(rig.front.sockets.size, 1, "the table and the panel share a socket"));
}));

test("a loss is marked unexpected everywhere, until a goodbye shows that it was planned", (t) => onFleetPage("q=excused&worker=excused", async (page) => {
  const proxy = createServer((_, response) => response.end());
  const closeProxy = () => proxy.close().closeAllConnections();
  t.after(closeProxy);
  const sidecar = rig.worker("excused", "--health-url", `http://127.0.0.1:${await listen(proxy)}/status`);
  const marks = page.getByText("unexpected", { exact: true });
  const seen = "port closed (Redis): its announcer's probe was refused";
  await row(page, "excused", "ALIVE").waitFor();
  closeProxy();
  await row(page, "excused", "port closed").waitFor();
  await eventually(async () => assert.equal(await marks.count(), 3, "in the row, the details and the history"));
  await assertAccessible(page);

  await page.getByRole("button", { name: "Activity" }).click();
  const loss = page.getByRole("group", { name: "Activity" }).getByRole("listitem").filter({ hasText: seen });
  await loss.filter({ has: marks }).waitFor();
  await sidecar.kill("SIGTERM");
  await loss.filter({ hasNot: marks }).waitFor();
  await page.getByRole("button", { name: "Workers", exact: true }).click();
  await row(page, "excused", "LOST").waitFor();
  await page.getByText("This was expected").waitFor();
  assert.equal(await marks.count(), 0);
}));

test("a restart of the coordinator loses no event and repeats none", main, async () => {
  await rig.announce({ authority: "restart-1" }, { authority: "restart-2" });
  await onFleetPage("q=restart", async (page) => {
    await showsNames(page, ["restart-1", "restart-2"]);
    const seen: string[] = [];
    await page.exposeFunction("saw", (what: string) => seen.push(what));
    await page.evaluate(`
      addEventListener("rollcall-change", ({ detail: { event } }) => saw(event.authority + " " + event.status));
      addEventListener("rollcall-load", () => saw("a new snapshot"));`);
    await rig.vanish("restart-1");
    await row(page, "restart-1", "LOST").waitFor();

    await rig.killCoordinator();
    await page.getByRole("alert").getByText("Disconnected").waitFor();
    await rig.startHidden();
    await rig.vanish("restart-2");
    await rig.announce({ authority: "restart-2" });
    await rig.announce({ authority: "restart-3" });
    rig.expose();

    await row(page, "restart-3", "ALIVE").waitFor();
    await eventually(() => assert.deepEqual(seen, ["restart-1 LOST", "restart-2 LOST", "restart-2 ALIVE", "restart-3 ALIVE"]));
    await page.getByRole("alert").waitFor({ state: "detached" });
  });
});

test("notices a connection that has gone silent", () => withPage(browser, async (page) => {
  await page.clock.install();
  await page.goto(`${rig.url}/`);
  await signIn(page, secret);
  await page.getByText("LIVE", { exact: true }).waitFor();
  rig.front.goSilent();
  await eventually(async () => {
    await page.clock.fastForward(20_000);
    assert.ok(await page.getByText("Disconnected.").isVisible());
  });
  await rig.announce({ authority: "unheard" });
  rig.expose();
  await row(page, "unheard", "ALIVE").waitFor();
}));

test("starts over when its cursor has expired", async () => {
  await rig.announce({ authority: "expired-old" });
  await rig.vanish("expired-old");
  await onFleetPage("q=expired", async (page) => {
    await showsNames(page, ["expired-old"]);
    await rig.killCoordinator();
    await rig.startHidden("another.db");
    await rig.announce({ authority: "expired-new" });
    rig.expose();
    await showsNames(page, ["expired-new"]);
  });
});

test("search, filters, sorting and the chosen worker live in the URL", async () => {
  await rig.announce(
    { authority: "url-9" }, { authority: "url-10" }, { authority: "url-11" },
    { authority: "url-model", extra: { accepted_traffics: ["inference"] } },
  );
  await rig.vanish("url-11");
  await onFleetPage("", async (page) => {
    await page.getByLabel("Search").fill("URL-");
    await showsNames(page, ["url-11", "url-9", "url-10", "url-model"]);
    await page.getByLabel("Filter by traffic").selectOption("interactive");
    await page.getByRole("button", { name: "Alive" }).click();
    await page.getByRole("button", { name: "Worker", exact: true }).click();
    await page.getByRole("button", { name: "Worker", exact: true }).click();
    await row(page, "url-9").click();
    await hasQuery(page, "?q=URL-&show=alive&traffic=interactive&sort=-authority&worker=url-9");

    await page.reload();
    await showsNames(page, ["url-10", "url-9"]);
    await page.getByRole("heading", { name: "url-9" }).waitFor();
    assert.equal(await page.getByLabel("Filter by traffic").inputValue(), "interactive");
    await page.goBack();
    await page.locator("rollcall-worker").waitFor({ state: "detached" });
  });
});

test("an operator cordons, uncordons, retires and refreshes; a viewer is offered none of it", async () => {
  await rig.announce({ authority: "operated" });
  await onFleetPage("q=operated&worker=operated", async (page) => {
    const button = (name: string) => page.getByRole("button", { name, exact: true });
    await button("Cordon…").click();
    await page.getByLabel("Reason").fill("kernel update");
    await page.getByLabel("Expiry").selectOption("For 4 hours");
    await assertAccessible(page);
    await button("Cordon").click();
    await page.getByText(/for 4h more: kernel update/).waitFor();
    await row(page, "operated").getByText("cordoned").waitFor();
    await button("Uncordon…").click();
    await button("Uncordon").click();
    await row(page, "operated").getByText("cordoned").waitFor({ state: "detached" });
    await button("Retire…").click();
    await button("Retire").click();
    await row(page, "operated", "TERMINATED").waitFor();
    await button("Discovery").click();
    await button("Refresh now").click();
    await page.getByText("Refreshed: nothing changed.").waitFor();

    await rig.announce({ authority: "viewed" });
    await button("Forget token").click();
    await page.goto(`${rig.url}/?tab=discovery&worker=viewed`);
    await signIn(page, readToken);
    await page.getByRole("heading", { name: "Timeline" }).waitFor();
    await page.getByRole("heading", { name: "Backends" }).waitFor();
    assert.equal(await page.getByRole("button", { name: /^(Cordon…|Retire…|Refresh now)$/ }).count(), 0);
  });
});

test("HTML from a worker shows as text, and every view is accessible, light and dark", async () => {
  const markup = "<img/src=x/onerror=alert(1)><b>bold</b>";
  await rig.announce(
    { authority: markup, hostname: "shared.test", labels: { [markup]: markup } },
    { authority: "neighbour", hostname: "shared.test" },
    { authority: "refused", extra: { frontend_mode: `a${markup}` } },
    { authority: "gone" },
    { authority: "\u202e1-egde" },
  );
  await rig.vanish("gone");
  await onFleetPage("", async (page) => {
    await row(page, "\\u202e1-egde").waitFor();
    await row(page, markup, "ports overlap").click();
    await page.getByRole("heading", { name: markup }).waitFor();
    await page.locator("rollcall-worker").getByText(`${markup}=${markup}`).waitFor();
    const views = {
      Workers: row(page, "gone", "LOST"),
      Capacity: page.getByRole("row", { name: "HTTP interactive" }),
      Activity: page.getByRole("button", { name: markup }),
      Discovery: page.locator("rollcall-status").getByText(/frontend_mode.*<img.*use one of/),
    };
    for (const [tab, content] of Object.entries(views)) {
      await page.locator(".tabs").getByRole("button", { name: tab }).click();
      await content.waitFor();
      assert.equal(await page.locator("rollcall-fleet img").count(), 0);
      for (const colorScheme of ["light", "dark"] as const) {
        await page.emulateMedia({ colorScheme });
        await assertAccessible(page);
      }
    }
  });
});

test("fits a phone, where the chosen worker takes the table's place", async () => {
  await rig.announce({ authority: "pocket" });
  await onFleetPage("q=pocket", async (page) => {
    await row(page, "pocket").click();
    await page.getByRole("heading", { name: "Spec" }).waitFor();
    assert.equal(await page.getByRole("grid").isVisible(), false);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    await page.getByRole("button", { name: "Close" }).click();
    await row(page, "pocket").click();
    await page.getByRole("heading", { name: "Spec" }).waitFor();
    await page.getByRole("button", { name: "Discovery" }).click();
    await page.getByRole("heading", { name: "Backends" }).waitFor();
  }, { viewport: { width: 360, height: 700 } });
});

test("the playground opens on its tabs, and runs a query and a subscription", () => withPage(browser, async (page) => {
  await rig.announce({ authority: "a-playful" });
  await page.goto(`${rig.url}/playground`);
  await page.getByLabel("Token").fill(readToken);
  await page.getByLabel("Token").press("Enter");
  const result = page.locator(".result-window");
  await page.locator(".graphiql-execute-button").click();
  await result.getByText("count").waitFor();

  await page.locator(".graphiql-tab-button", { hasText: "Watch" }).click();
  await page.locator(".graphiql-query-editor").getByText("workerStatusChanged").waitFor();
  await page.locator(".graphiql-execute-button").click();
  // Nothing tells when the subscription has begun, so keep causing events.
  await eventually(async () => {
    await rig.vanish("a-playful");
    await rig.announce({ authority: "a-playful" });
    assert.match(await result.innerText(), /"a-playful"[^]*"previousStatus"/);
  });

  // A dialog is where GraphiQL would add an inline style.
  await page.getByRole("button", { name: "Open settings dialog" }).click();
  await page.getByRole("dialog").waitFor();
}));

test("10,000 workers keep the DOM small, stay live, and work by keyboard", async () => {
  await rig.announce(...Array.from({ length: 10_000 }, (_, i) => ({ authority: `many-${i + 1}` })));
  await onFleetPage("sort=authority", async (page) => {
    await page.getByRole("grid").waitFor();
    await page.keyboard.press("/");
    await page.locator("[type=search]:focus").waitFor();
    await page.keyboard.type("many");
    await page.getByText(/^10,000 of/).waitFor();
    assert.ok((await names(page)).length < 50);

    for (const key of ["ArrowDown", "End", "ArrowUp", "Enter"]) await page.keyboard.press(key);
    await page.getByRole("heading", { name: "many-9999" }).waitFor();
    await rig.vanish(...Array.from({ length: 500 }, (_, i) => `many-${10_000 - i}`));
    await row(page, "many-9999", "LOST").waitFor();
    await page.keyboard.press("Escape");
    await hasQuery(page, "?q=many&sort=authority");
    await page.getByRole("button", { name: "Lost" }).click();
    await page.getByText(/^500 of/).waitFor();
    await page.getByRole("button", { name: "Clear filters" }).click();
    await page.getByLabel("Select all").click();
    await page.getByText("One change takes at most 1,000").waitFor();
  });
});
