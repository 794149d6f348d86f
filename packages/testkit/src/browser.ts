import type Axe from "axe-core";
import type { Browser, Page } from "playwright-core";
import { installedProgram } from "./installed.ts";

export type { Browser, BrowserContext, Locator, Page } from "playwright-core";

/** The machine's own Chromium, headless. ROWTIDE_TEST_CHROMIUM names another. */
export async function launchBrowser(): Promise<Browser> {
  // Loading Playwright takes a good part of a second, which most test files need not pay.
  const { chromium } = await import("playwright-core");
  return chromium.launch({
    executablePath: await installedProgram("chromium"),
    args: ["--disable-gpu", "--disable-quic"],
  });
}

declare const axe: typeof Axe;

/** What axe-core's default rules find on the page as it is now, one line for each element. */
export async function accessibilityViolations(page: Page): Promise<string[]> {
  // Evaluated, since the pages' content security policy lets no script be added.
  if (!(await page.evaluate(() => "axe" in globalThis))) await page.evaluate((await import("axe-core")).default.source);
  const violations = await page.evaluate(async () => (await axe.run({ resultTypes: ["violations"] })).violations);
  return violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
}
