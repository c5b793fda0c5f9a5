import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { eventually } from "./processes.ts";

export async function enterToken(page: Page, token: string): Promise<void> {
  await page.getByLabel("Token").fill(token);
  await page.getByLabel("Token").press("Enter");
}

export async function run(page: Page, tab: string): Promise<void> {
  await page.locator(".graphiql-tab-button", { hasText: tab }).click();
  await page.locator(".graphiql-query-editor").getByText(tab, { exact: true }).waitFor();
  await page.locator(".graphiql-execute-button").click();
}

/** Reads the editor itself, which draws only the lines in sight. */
export function result(page: Page): Promise<string> {
  return page.evaluate(`document.querySelector(".result-window .CodeMirror").CodeMirror.getValue()`);
}

export function hasResult(page: Page, want: RegExp): Promise<void> {
  return eventually(async () => assert.match(await result(page), want));
}
