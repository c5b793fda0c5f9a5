import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { type Browser, type BrowserContextOptions, chromium, type Locator, type Page } from "playwright-core";
import { patience } from "./processes.ts";

export function launch(): Promise<Browser> {
  const executablePath = ["chromium", "chromium-browser", "google-chrome"]
    .flatMap((name) => process.env.PATH!.split(delimiter).map((folder) => join(folder, name)))
    .find(existsSync);
  assert.ok(executablePath, "chromium is not on PATH");
  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return chromium.launch({ executablePath, args });
}

/** Runs `use` on a new page, and fails if the page throws, breaks its policy or calls beyond loopback. */
export async function withPage(browser: Browser, use: (page: Page) => Promise<void>, options: BrowserContextOptions = {}): Promise<void> {
  const page = await browser.newPage({ viewport: { width: 1400, height: 800 }, ...options });
  page.setDefaultTimeout(patience);
  const faults: string[] = [];
  const watch = (url: string) => new URL(url).hostname === "127.0.0.1" || faults.push(`left loopback: ${url}`);
  page.on("request", (request) => watch(request.url()));
  page.on("websocket", (socket) => watch(socket.url()));
  page.on("pageerror", (error) => faults.push(`threw: ${error.stack}`));
  page.on("console", (message) => {
    // The browser asks for a host page's icon by itself.
    if (/Content Security Policy/i.test(message.text()) && !message.text().includes("favicon")) faults.push(message.text());
  });
  try {
    await use(page);
    assert.deepEqual(faults, []);
  } finally {
    await page.close();
  }
}

export async function signIn(page: Page, token: string): Promise<void> {
  await page.getByLabel("Token").fill(token);
  await page.getByRole("button", { name: "Connect" }).click();
}

export function row(page: Page, authority: string, status = ""): Locator {
  return page.getByRole("row").filter({ has: page.getByText(authority, { exact: true }), hasText: status });
}

export function names(page: Page): Promise<string[]> {
  return page.locator("rollcall-table .name").allTextContents();
}

export async function assertAccessible(page: Page): Promise<void> {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate<axe.AxeResults>("axe.run({ preload: false, resultTypes: ['violations'] })");
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  assert.deepEqual(serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)), []);
}
