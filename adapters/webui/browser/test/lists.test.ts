import assert from "node:assert/strict";
import { test } from "node:test";
import type { Locator } from "playwright-core";
import { names, row } from "./support/browser.ts";
import { button, fleetPages } from "./support/fleet-page.ts";
import { Host } from "./support/host.ts";
import { eventually } from "./support/processes.ts";
import { mint } from "./support/rig.ts";

const host = new Host();
const { rig } = host;
const onFleetPage = fleetPages(host);

const hasCount = (items: Locator, want: number) => eventually(async () => assert.equal(await items.count(), want));

/** A record as somebody might write it by hand. */
function record(id: string, changes: Record<string, string | undefined>): string[] {
  const fields = {
    display_name: id,
    endpoint: `{"address":"by-hand.test","port":10201,"protocol":"http"}`,
    extra: `{"frontend_mode":"port","port_range":[10205,10300],"accepted_traffics":["interactive"]}`,
    ...changes,
  };
  return ["HSET", `service_discovery.appproxy-worker.${id}`, ...Object.entries(fields).flatMap(([name, value]) => (value ? [name, value] : []))];
}

test("a worker's history and the activity can be read to their start", async () => {
  await rig.announce({ authority: "storied" });
  const cordons = Array.from({ length: 24 }, (_, i) => `c${i}: cordonWorker(authority: "storied", reason: "${i}") { __typename }`);
  await rig.graphql(`mutation { ${cordons.join(" ")} }`);
  await rig.announce(...Array.from({ length: 200 }, (_, i) => ({ authority: `filler-${i}` })));
  await onFleetPage("tab=activity&worker=storied", async (page) => {
    for (const [list, want] of [[page.locator("rollcall-worker"), 25], [page.getByRole("group", { name: "Activity" }), 225]] as const) {
      await button(list, "Show older events").click();
      await hasCount(list.locator(".events li"), want);
      await list.getByText("No older event is kept").waitFor();
    }
  });
});

test("times name their zone", () => onFleetPage("tab=activity", async (page) => {
  assert.match(await page.locator(".events time").first().innerText(), /:\d\d GMT\+9$/);
}, { timezoneId: "Asia/Seoul" }));

test("labels and versions are columns and filters", async () => {
  await rig.announce(
    { authority: "tagged-1", version: "26.8.1", labels: { rack: "r1", zone: "a" } },
    { authority: "tagged-2", version: "26.10.0", labels: { rack: "r2", zone: "a" } },
    { authority: "tagged-3", version: "26.8.1", labels: { rack: "r2", zone: "b" } },
  );
  await onFleetPage("label=rack=r1,rack=r2,zone=a&sort=-version", async (page) => {
    const shows = (...want: string[]) => eventually(async () => assert.deepEqual(await names(page), want));
    await shows("tagged-2", "tagged-1");
    assert.match(await row(page, "tagged-1").innerText(), /26\.8\.1\s+rack=r1\s*zone=a/);
    await page.getByLabel("Filter by label").fill("rack=r2");
    await page.keyboard.press("Enter");
    await shows("tagged-2", "tagged-3");
    await page.getByLabel("Filter by version").selectOption("26.8.1");
    await shows("tagged-3");
  });
});

test("a long name is shown whole, and a phone shows the reason", async () => {
  const long = `long-${"proxy-worker.ap-northeast-2.".repeat(5)}1`;
  await rig.announce({ authority: long, hostname: "long.test" });
  await rig.vanish(long);
  await onFleetPage("q=long", async (page) => {
    for (const width of [1400, 360]) {
      await page.setViewportSize({ width, height: 800 });
      await eventually(async () => {
        const cut = await row(page, long).evaluate((line) => [line, ...line.querySelectorAll(".authority, .name, .since")]
          .filter((part) => part.scrollWidth > part.clientWidth || part.scrollHeight > part.clientHeight + 1).map((part) => part.className));
        assert.deepEqual(cut, []);
      });
      await row(page, long).getByText("went missing").waitFor();
    }
  });
});

test("the Warnings count follows rows out of sight, though each token lasts seconds", () => onFleetPage("q=storied", async (page) => {
  await page.exposeFunction("mint", () => mint(3));
  await page.evaluate(`document.querySelector("rollcall-fleet").token = () => mint(), 0`);
  await page.getByLabel("Select all").waitFor({ state: "detached" });
  await page.getByRole("button", { name: "0 Warnings" }).waitFor();
  await rig.announce({ authority: "overlap-1", hostname: "same.test" }, { authority: "overlap-2", hostname: "same.test" });
  await page.getByRole("button", { name: /^2 .*Warnings/ }).waitFor();
}));

test("every record that does not count is shown, with advice that leads somewhere", async () => {
  await rig.sendToRedis([
    record("misspelt", { extra: undefined, extras: "{}" }),
    record("with.dot", {}),
    record("stale", { health_status: `{"last_heartbeat":1000000000}` }),
    record("bad-labels", { labels: "rack=r1" }),
    record("bad-endpoint", { endpoint: "by-hand.test:10201" }),
    record("bad-filters", { extra: `{"frontend_mode":"port","port_range":[1,2],"accepted_traffics":[],"app_filters":"k=v"}` }),
  ]);
  await rig.refresh();
  await onFleetPage("tab=discovery", async (page) => {
    for (const [name, advice] of Object.entries({
      misspelt: "rename that field to extra",
      "with.dot": "use an id without a dot",
      stale: "counts again at its next heartbeat",
      "bad-labels": `{"rack":"r1"}`,
      "bad-endpoint": `{"address":`,
      "bad-filters": `[{"key":`,
    })) await page.locator(".card", { has: page.getByText(name, { exact: true }), hasText: advice }).waitFor();
    assert.equal(await page.getByText("Not a fault").count(), 0);
  });
});

test("rejected records can be read past the thousand of the status", async () => {
  await rig.sendToRedis(Array.from({ length: 1150 }, (_, i) => record(`z-${1000 + i}`, { endpoint: undefined })));
  await rig.refresh();
  await onFleetPage("tab=discovery", async (page) => {
    const list = page.locator(`[aria-label="Rejected records"]`);
    for (const shown of [100, 1100]) {
      await hasCount(list.locator(".card"), shown);
      await list.locator("button").click();
    }
    await list.getByText("z-2149", { exact: true }).waitFor();
    await hasCount(list.locator("button"), 0);
  });
});
