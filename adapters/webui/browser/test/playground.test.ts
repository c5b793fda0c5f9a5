import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { Host } from "./support/host.ts";
import { enterToken, hasResult, result, run } from "./support/playground.ts";
import { readToken } from "./support/rig.ts";

const host = new Host();
const { rig } = host;

async function runOwn(page: Page, query: string): Promise<void> {
  await page.locator(".graphiql-query-editor .CodeMirror").evaluate((editor: any, text) => editor.CodeMirror.setValue(text), query);
  await page.locator(".graphiql-execute-button").click();
}

test("Watch says that it is disconnected, and misses nothing across a restart", () => host.visit(`${rig.url}/playground`, async (page) => {
  await enterToken(page, readToken);
  await run(page, "Watch");
  await hasResult(page, /"Live\."/);
  await rig.killCoordinator();
  await hasResult(page, /"Disconnected\. /);
  await rig.startHidden();
  await rig.announce({ authority: "meanwhile" });
  await rig.vanish("meanwhile");
  rig.expose();
  await hasResult(page, /"Live\."[^]*"status": "LOST"/);

  for (const socket of rig.front.sockets.keys()) socket.destroy();
  await rig.announce({ authority: "meanwhile" });
  await hasResult(page, /RECOVERED/);
  const { newestFirst } = JSON.parse(await result(page));
  assert.deepEqual(newestFirst.map((answer: any) => answer.workerStatusChanged.status), ["ALIVE", "LOST", "ALIVE"]);
}));

test("a subscription keeps its own cursor, and a bad token or query stops it with the reason", () => host.visit(`${rig.url}/playground`, async (page) => {
  await enterToken(page, "wrong");
  await run(page, "Watch");
  await hasResult(page, /"Stopped\."[^]*UNAUTHENTICATED/);

  await enterToken(page, readToken);
  await runOwn(page, "subscription { workerChanged { nothing } }");
  await hasResult(page, /"Stopped\."[^]*Cannot query field/);

  const { workers } = await rig.graphql<{ workers: { eventCursor: string } }>("{ workers { eventCursor } }");
  await rig.announce({ authority: "earlier" });
  await runOwn(page, `subscription ($from: String = "${workers.eventCursor}") { workerChanged(after: $from) { worker { authority } } }`);
  await hasResult(page, /"earlier"/);
  assert.deepEqual(JSON.parse(await result(page)).newestFirst.at(-1), { workerChanged: { worker: { authority: "earlier" } } });
}));

test("on a phone, the editor, the result and the schema each get the whole width", () => host.visit(`${rig.url}/playground`, async (page) => {
  const fills = async (selector: string) => {
    const { x, y, width, height } = (await page.locator(selector).boundingBox())!;
    assert.ok(width > 270 && height > 150 && x + width <= 360 && y + height <= 700, `${selector}: ${width} by ${height} at ${x}, ${y}`);
  };
  await enterToken(page, readToken);
  await run(page, "Workers");
  await hasResult(page, /"count"/);
  await fills(".graphiql-query-editor .CodeMirror");
  await fills(".result-window");
  await page.getByRole("button", { name: "Show Documentation Explorer" }).click();
  await page.getByText("Root Types").waitFor();
  await fills(".graphiql-plugin");
}, { viewport: { width: 360, height: 700 } }));
