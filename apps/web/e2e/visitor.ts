import { join } from "node:path";
import {
  accessibilityViolations,
  eventually,
  type Locator,
  launchBrowser,
  type Page,
  type Rowtide,
  type RowtideOptions,
  startRowtide,
} from "@rowtide/testkit";
import { afterAll, afterEach, beforeAll, expect } from "vitest";

export const PASSWORD = "slack water at noon";

/** A fresh Rowtide and a browser tab on it, for the tests of one file. */
export class Visitor {
  rowtide!: Rowtide;
  page!: Page;
  private complaints: string[] = [];
  private readonly expectedStatuses = new Set<number>();

  /** Any error in the console, and any request to another host, fails the test that caused it. */
  constructor({ signedIn, ...options }: RowtideOptions & { signedIn: boolean }) {
    let closeBrowser: (() => Promise<void>) | undefined;
    beforeAll(async () => {
      const [rowtide, browser] = await Promise.all([startRowtide(options), launchBrowser()]);
      closeBrowser = () => browser.close();
      this.rowtide = rowtide;
      this.page = await browser.newPage({
        baseURL: rowtide.url,
        permissions: ["clipboard-read"],
        reducedMotion: "reduce",
      });
      this.page.setDefaultTimeout(60_000);
      this.watch();
      if (!signedIn) return;
      await this.page.goto(rowtide.setupLink!);
      await this.fill({ "New password": PASSWORD, "Repeat it": PASSWORD });
      await this.press("Set password");
      await this.heading("Welcome to Rowtide");
    });
    afterEach(() => {
      this.expectedStatuses.clear();
      expect(this.complaints.splice(0)).toEqual([]);
    });
    afterAll(() => Promise.all([closeBrowser?.(), this.rowtide?.stop()]));
  }

  /** The browser logs every refused request as an error, also one that the test brings about. */
  expectRefusals(...statuses: number[]): void {
    for (const status of statuses) this.expectedStatuses.add(status);
  }

  press(name: string, within: Page | Locator = this.page): Promise<void> {
    return within.getByRole("button", { name, exact: true }).click();
  }

  follow(name: string): Promise<void> {
    return this.page.getByRole("link", { name, exact: true }).first().click();
  }

  /** Opens one of a connection's tabs. */
  tab(name: string): Promise<void> {
    return this.page.getByRole("navigation", { name: "Connection" }).getByRole("link", { name }).click();
  }

  pick(name: string): Promise<void> {
    return this.page.getByRole("radio", { name }).check();
  }

  field(label: string): Locator {
    return this.page.getByLabel(label, { exact: true }).filter({ visible: true });
  }

  async fill(values: Record<string, string | number>): Promise<void> {
    for (const [label, value] of Object.entries(values)) await this.field(label).fill(String(value));
  }

  fillServer({ host, port, database, username, password }: Record<string, string | number>): Promise<void> {
    return this.fill({ Host: host!, Port: port!, Database: database!, Username: username!, Password: password! });
  }

  /** Waits until the field is marked as wrong, and gives what a screen reader would say about it. */
  async errorAt(label: string): Promise<string> {
    const field = this.field(label).and(this.page.locator("[aria-invalid=true]"));
    return this.page.locator(`[id="${await field.getAttribute("aria-describedby")}"]`).innerText();
  }

  heading(name: string): Promise<void> {
    return this.page.getByRole("heading", { name, exact: true, level: 1 }).waitFor();
  }

  card(name: string | RegExp): Locator {
    return this.page.getByRole("region", { name });
  }

  async sees(text: string | RegExp, within: Locator = this.page.getByRole("main")): Promise<void> {
    await eventually(async () => expect(await within.innerText()).toMatch(text), {
      intervalMs: 100,
      timeoutMs: 60_000,
    });
  }

  async fitsAPhone(name?: string): Promise<void> {
    const size = this.page.viewportSize()!;
    await this.page.setViewportSize({ width: 360, height: 720 });
    if (name) await this.photograph(`${name}-phone`);
    const width = await this.page.evaluate(() => document.documentElement.scrollWidth);
    await this.page.setViewportSize(size);
    expect.soft(width, `the width of ${name ?? "the page"} on a phone`).toBeLessThanOrEqual(360);
  }

  /** The page has no axe violation in either theme, and fits a phone. ROWTIDE_SCREENSHOTS names a folder for pictures. */
  async looksRight(name: string): Promise<void> {
    const root = this.page.locator("html");
    const chosen = await root.getAttribute("data-theme");
    const wear = (theme: string | null) => root.evaluate((html, to) => html.setAttribute("data-theme", `${to}`), theme);
    for (const theme of ["dark", "light"]) {
      await wear(theme);
      await this.photograph(`${name}-${theme}`);
      expect.soft(await accessibilityViolations(this.page), `${name} in the ${theme} theme`).toEqual([]);
    }
    await this.fitsAPhone(name);
    await wear(chosen);
  }

  async choose(menu: string, verb: string): Promise<void> {
    await this.press(menu);
    await this.page.getByRole("menuitem", { name: verb }).click();
  }

  /** Chooses from a menu of destructive actions, and confirms after reading what will be lost. */
  async confirmFromMenu(menu: string, verb: string, consequence: RegExp): Promise<void> {
    await this.choose(menu, verb);
    await this.confirm(verb, consequence);
  }

  async confirm(verb: string, consequence: RegExp): Promise<void> {
    const dialog = this.page.getByRole("alertdialog");
    await this.sees(consequence, dialog);
    await this.press(verb, dialog);
    await dialog.waitFor({ state: "detached" });
  }

  /** Does something that starts a job, and gives that job's row in the timeline. */
  async jobFrom(start: () => Promise<void>): Promise<Locator> {
    const [answer] = await Promise.all([
      this.page.waitForResponse((response) => response.url().endsWith("/jobs")),
      start(),
    ]);
    const { jobId } = await answer.json();
    return this.card("Timeline")
      .getByRole("listitem")
      .filter({ has: this.page.getByRole("link", { name: new RegExp(`#${jobId}$`) }) });
  }

  private async photograph(name: string): Promise<void> {
    const folder = process.env.ROWTIDE_SCREENSHOTS;
    if (folder) await this.page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
  }

  private watch(): void {
    this.page.on("pageerror", (error) => this.complaints.push(String(error)));
    this.page.on("request", (request) => {
      if (!request.url().startsWith(this.rowtide.url)) this.complaints.push(`A request left for ${request.url()}`);
    });
    this.page.on("console", (message) => {
      const status = Number(/responded with a status of (\d+)/.exec(message.text())?.[1]);
      if (message.type() !== "error" || this.expectedStatuses.has(status)) return;
      this.complaints.push(`${message.text()} ${message.location().url}`);
    });
  }
}
