import type { Browser } from "playwright-core";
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
