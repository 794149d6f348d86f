import { launchBrowser, type Page, type Rowtide, startRowtide } from "@rowtide/testkit";
import { type Crowd, fillStore } from "./platform-store.ts";
import type { Servers } from "./servers.ts";
import { median } from "./statistics.ts";

const TIMES = 5;
const ELSEWHERE = "/destinations/new";

/** Runs in the browser. `shown(path)` gives the time of the first frame that has the page, with nothing still loading. */
const WATCH_PAGE = `
  window.shown = (path) => new Promise((resolve, reject) => {
    const look = () => {
      const isThere = location.pathname + location.search === path && document.querySelector("main h1");
      const isLoading = [...document.querySelectorAll("main .skeleton")].some((outline) => outline.checkVisibility());
      if (isThere && !isLoading) setTimeout(() => resolve(performance.now()));
      else if (performance.now() > 20000) reject(new Error(path + " never showed"));
      else requestAnimationFrame(look);
    };
    requestAnimationFrame(look);
  });
  window.loaded = shown(location.pathname + location.search);`;

function listsOf({ connectionId, sourceId }: Crowd): string[] {
  const one = `/connections/${connectionId}`;
  return [
    ...["overview", "connections", "sources", "destinations", "incidents"].map((list) => `/${list}?limit=200`),
    ...["limit=100", "limit=1000", "offset=99000", "status=failed", "orderBy=updatedAt|DESC"].map(
      (by) => `/jobs?${by}`,
    ),
    `/jobs?connectionId=${connectionId}&orderBy=createdAt|DESC`,
    `/connections?sourceId=${sourceId}`,
    ...["timeline", "logs?limit=200", "logs?search=absent", "throughput?range=30d"].map((part) => `${one}/${part}`),
    "/metrics",
  ];
}

function pagesOf({ connectionId, continuousId, sourceId }: Crowd): string[] {
  const tabs = ["", "&tab=timeline", "&tab=logs", "&tab=verification", "&tab=settings"];
  return [
    ...["/", "/sources", "/destinations", "/alerts", "/views", "/settings", "/connections/new"],
    ...tabs.map((tab) => `/connections/view?id=${connectionId}${tab}`),
    `/connections/view?id=${continuousId}`,
    `/sources/view?id=${sourceId}`,
  ];
}

async function repeated(time: () => Promise<number>): Promise<{ median: number; most: number }> {
  const times: number[] = [];
  while (times.length < TIMES) times.push(Math.round(await time()));
  return { median: median(times), most: Math.max(...times) };
}

const withoutIds = (path: string): string => path.replace(/[\da-f-]{36}/g, "…");

async function timeList(rowtide: Rowtide, path: string): Promise<number> {
  const began = performance.now();
  const headers = { authorization: `Bearer ${rowtide.apiToken}` };
  const response = await fetch(`${rowtide.url}/api/public/v1${path}`, { headers });
  const text = await response.text();
  if (!response.ok) throw new Error(`${path} answered ${response.status}: ${text}`);
  return performance.now() - began;
}

async function timeLoad(page: Page, path: string): Promise<number> {
  await page.goto(path);
  return page.evaluate<number>("loaded");
}

/** From a page that has none of its data. */
async function timeMove(page: Page, path: string): Promise<number> {
  await page.goto(ELSEWHERE, { waitUntil: "networkidle" });
  const target = JSON.stringify(path);
  return page.evaluate<number>(`{
    const began = performance.now();
    next.router.push(${target});
    shown(${target}).then((time) => time - began);
  }`);
}

async function timePlatform(rowtide: Rowtide, crowd: Crowd): Promise<void> {
  const lists = [];
  for (const path of listsOf(crowd)) {
    lists.push({ list: withoutIds(path), ...(await repeated(() => timeList(rowtide, path))) });
  }
  console.table(lists);

  const browser = await launchBrowser();
  const page = await browser.newPage({ baseURL: rowtide.url });
  const token = new URL(rowtide.setupLink!).hash.replace("#token=", "");
  await page.request.post("/api/public/v1/session/setup", { data: { token, password: "a password for timings" } });
  await page.addInitScript(WATCH_PAGE);
  const pages = [];
  for (const path of pagesOf(crowd)) {
    const [move, load] = [await repeated(() => timeMove(page, path)), await repeated(() => timeLoad(page, path))];
    pages.push({ page: withoutIds(path), "by link": move.median, most: move.most, "whole document": load.median });
  }
  console.table(pages);
  await browser.close();
}

/** Times the API's lists and the pages, in milliseconds, with 200 connections and 100,000 jobs in the store. */
export async function measurePlatform({ upstream, downstream }: Servers): Promise<void> {
  const store = await downstream.createDatabase();
  const rowtide = await startRowtide({ env: { DATABASE_URL: store.url } });
  try {
    await timePlatform(rowtide, await fillStore(rowtide, store, upstream));
  } finally {
    await rowtide.stop();
  }
}
