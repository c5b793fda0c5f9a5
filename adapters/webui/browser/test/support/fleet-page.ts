import type { BrowserContextOptions, Locator, Page } from "playwright-core";
import { signIn } from "./browser.ts";
import type { Host } from "./host.ts";
import { secret } from "./rig.ts";

/** Returns a function that opens the coordinator's own fleet page at a view, signed in. */
export function fleetPages(host: Host) {
  return (view: string, use: (page: Page) => Promise<void>, { token = secret, ...options }: BrowserContextOptions & { token?: string } = {}) =>
    host.visit(`${host.rig.url}/?${view}`, async (page) => {
      await signIn(page, token);
      await page.getByText("LIVE", { exact: true }).waitFor();
      await use(page);
    }, options);
}

export function button(within: Page | Locator, name: string): Locator {
  return within.getByRole("button", { name, exact: true });
}
