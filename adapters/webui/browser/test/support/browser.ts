import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { type Browser, type BrowserContextOptions, chromium, firefox, type Locator, type Page } from "playwright-core";
import { eventually, patience } from "./processes.ts";

const inFirefox = process.env.TEST_BROWSER === "firefox";

/** The options of a test that also runs in Firefox, where `--test-only` leaves out the others. */
export const main = { only: inFirefox };

function find(...names: string[]): string {
  const paths = names.flatMap((name) => process.env.PATH!.split(delimiter).map((folder) => join(folder, name)));
  return paths.find(existsSync) ?? assert.fail(`${names[0]} is not on PATH`);
}

/** Starts Chromium, or Firefox if TEST_BROWSER says so. Both keep their back-forward cache, and reach only loopback. */
export function launch(): Promise<Browser> {
  if (inFirefox) {
    // This channel speaks WebDriver BiDi, and so needs no patched build. Playwright 1.65 sends a command that Firefox 153 lacks.
    const firefoxUserPrefs = { "network.dns.forceResolve": "127.0.0.1" };
    return firefox.launch({ channel: "moz-firefox", executablePath: find("firefox-esr", "firefox"), firefoxUserPrefs });
  }
  return chromium.launch({
    executablePath: find("chromium", "chromium-browser", "google-chrome"),
    args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    ignoreDefaultArgs: ["--disable-back-forward-cache"],
  });
}

/** Runs `use` on a new page, and fails if the page throws, breaks its policy or calls beyond loopback. */
export async function withPage(browser: Browser, use: (page: Page) => Promise<void>, options: BrowserContextOptions = {}): Promise<void> {
  const page = await browser.newPage({ viewport: { width: 1400, height: 800 }, ...options });
  page.setDefaultTimeout(patience);
  const faults: string[] = [];
  const watch = (url: string) => new URL(url).hostname === "127.0.0.1" || faults.push(`left loopback: ${url}`);
  page.on("request", (request) => watch(request.url()));
  page.on("websocket", (socket) => watch(socket.url()));
  // The browser asks for a host page's icon by itself. Firefox reports a breach of policy as an error.
  const report = (fault: string) => fault.includes("favicon") || faults.push(fault);
  page.on("pageerror", (error) => report(`threw: ${error.stack}`));
  page.on("console", (message) => /Content Security Policy/i.test(message.text()) && report(message.text()));
  try {
    await use(page);
    assert.deepEqual(faults, []);
  } finally {
    await page.close();
  }
}

/** Follows a link, and marks the page that is left for `goBack`. */
export async function follow(page: Page, link: string): Promise<void> {
  await page.evaluate("window.left = true");
  await page.getByRole("link", { name: link }).click();
}

/** Goes back, and fails unless the page comes from the back-forward cache. Locators then wait for a load that never comes: use `evaluate`. */
export async function goBack(page: Page): Promise<void> {
  const from = await page.evaluate("location.href");
  await page.evaluate("history.back()");
  await eventually(async () => assert.notEqual(await page.evaluate("location.href"), from));
  assert.ok(await page.evaluate("window.left"), "the page was loaded afresh");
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
