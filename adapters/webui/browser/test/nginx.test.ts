import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { createClient } from "graphql-sse";
import { main, row, signIn } from "./support/browser.ts";
import { listen, splice } from "./support/front.ts";
import { Host } from "./support/host.ts";
import { hasResult, run } from "./support/playground.ts";
import { eventually } from "./support/processes.ts";
import { readToken } from "./support/rig.ts";

const host = new Host();
const { rig } = host;

/** Starts nginx with the location that the manual gives, and returns its Unix socket. */
async function startNginx(): Promise<string> {
  const manual = await readFile(new URL("../../../../docs/embedding.md", import.meta.url), "utf8");
  const location = manual.match(/```nginx\n([^`]+)```/)![1]!.replace("127.0.0.1:10200", `127.0.0.1:${rig.port}`);
  const [socket, config] = [join(rig.folder, "nginx.sock"), join(rig.folder, "nginx.conf")];
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`).join(" ");
  await writeFile(config, `daemon off; master_process off; pid nginx.pid; events {}
    http { access_log off; ${temporary} server { listen unix:${socket}; ${location} } }`);
  rig.run("nginx", ["-p", rig.folder, "-c", config, "-e", "stderr"]);
  return socket;
}

test("page, playground and subscriptions work under a path behind nginx", main, async (t) => {
  const socket = await startNginx();
  const port = createServer((client) => splice(client, connect(socket)));
  t.after(() => port.close());
  const url = `http://127.0.0.1:${await listen(port)}/rollcall`;
  await eventually(async () => assert.ok((await fetch(`${url}/health/livez`)).ok));
  assert.equal((await fetch(`${url}/api`)).url, `${url}/api/`);

  const events = createClient({ url: `${url}/graphql`, headers: { Authorization: `Bearer ${readToken}` }, retryAttempts: 0 });
  t.after(() => events.dispose());
  const { value } = await events.iterate({ query: "subscription { discoveryStatusChanged { serviceGroup } }" }).next();
  assert.deepEqual(value, { data: { discoveryStatusChanged: { serviceGroup: "appproxy-worker" } } });

  await host.visit(url, async (page) => {
    await signIn(page, readToken);
    await page.getByText("No workers yet").waitFor();
    await rig.announce({ authority: "proxied" });
    await row(page, "proxied", "ALIVE").waitFor();

    await page.getByRole("link", { name: "Playground" }).click();
    await run(page, "Workers");
    await hasResult(page, /"proxied"/);
    await run(page, "Watch");
    await hasResult(page, /"Live\."/);
    await rig.vanish("proxied");
    await hasResult(page, /"status": "LOST"/);
  });
});
