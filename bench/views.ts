import { eventually, type Row } from "@rowtide/testkit";
import { checksum } from "./checksum.ts";
import { delaysUnder, type Figures, highestIn, ROWS_PER_TRANSACTION, summaryOf } from "./latency.ts";
import type { Servers } from "./servers.ts";
import { ENRICHED_ORDERS, GIFT_TOTALS, openShop, type Shop, type View } from "./shop.ts";
import { median } from "./statistics.ts";
import type { Options } from "./throughput.ts";
import { runAll } from "./workloads.ts";

const CHANGES_PER_SECOND = 1000;
const ROWS_PER_BACKLOG_TRANSACTION = 100;
/** Of the orders, what all backlogs together delete. As many are inserted, and as many updated. */
const BACKLOG_SHARE = 0.3;
const STRIDE = 7919;
const [WARM_UP_CHANGES, SINGLE_CHANGES] = [20, 100];

async function secondsFor(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}

async function requireEqual({ source, target }: Shop, view: View): Promise<void> {
  const expected = await checksum(source.query, "postgres", [view], "mirror", () => `(${view.sql}) afresh`);
  await eventually(async () => (await checksum(target.query, "postgres", [view])) === expected);
}

function highestOrder({ target }: Shop): Promise<number> {
  return highestIn(target, ENRICHED_ORDERS.name, "order_id");
}

/** How many orders have been inserted so far, in rounds of this size. */
async function roundsSoFar(shop: Shop, size: number): Promise<number> {
  return Math.ceil(((await highestOrder(shop)) - shop.orders.rows) / size);
}

async function steadyLoad(shop: Shop): Promise<Figures> {
  return delaysUnder({
    ...{ source: shop.source, table: shop.orders, changesPerSecond: CHANGES_PER_SECOND },
    firstRound: await roundsSoFar(shop, ROWS_PER_TRANSACTION),
    highestId: () => highestOrder(shop),
  });
}

/** Inserts, updates and deletes of neighbouring orders, in turn. */
async function mixedBacklog(shop: Shop, deletes: number): Promise<number> {
  const size = ROWS_PER_BACKLOG_TRANSACTION;
  const [first, rounds] = [await roundsSoFar(shop, size), Math.ceil(deletes / size)];
  // In this order, the last insert ends the backlog.
  const statements = Array.from({ length: rounds }, (_, round) =>
    shop.orders.changeRound(first + round, size).reverse(),
  );
  const hasArrived = async (): Promise<boolean> => (await roundsSoFar(shop, size)) === first + rounds;
  return (3 * rounds * size) / (await secondsForBacklog(shop, statements.flat(), hasArrived));
}

/** Updates of orders that lie far apart, so that each costs a page of its own. The highest order's comes last. */
async function scatteredBacklog(shop: Shop, updates: number): Promise<number> {
  const size = ROWS_PER_BACKLOG_TRANSACTION;
  const [highest, span] = [await highestOrder(shop), Math.floor(shop.orders.rows / 2)];
  const statements = Array.from({ length: Math.ceil(updates / size) }, (_, round) => {
    const ids = Array.from({ length: size }, (_, place) => highest - 1 - (((round * size + place) * STRIDE) % span));
    return `UPDATE orders SET quantity = quantity + 1 WHERE id IN (${ids})`;
  });
  const last = (): Promise<number> => quantityOf(shop, ENRICHED_ORDERS, highest);
  const before = await last();
  const all = [...statements, shop.orders.update(highest, highest)];
  return (statements.length * size) / (await secondsForBacklog(shop, all, async () => (await last()) !== before));
}

async function quantityOf({ target }: Shop, view: View, order: number): Promise<number> {
  const where = view === ENRICHED_ORDERS ? `order_id = ${order}` : "true";
  return Number((await target.query(`SELECT sum(quantity) FROM ${view.name} WHERE ${where}`))[0]!.sum);
}

/** A view cannot be paused, so the source's sender is held still while the backlog is written. */
async function secondsForBacklog(
  { source }: Shop,
  statements: readonly string[],
  hasArrived: () => Promise<boolean>,
): Promise<number> {
  const [{ pid }] = (await source.query(
    "SELECT active_pid AS pid FROM pg_replication_slots WHERE database = current_database()",
  )) as [{ pid: number }];
  process.kill(pid, "SIGSTOP");
  try {
    await runAll(source, "postgres", statements);
  } finally {
    process.kill(pid, "SIGCONT");
  }
  return secondsFor(() => eventually(hasArrived, { timeoutMs: 600_000, intervalMs: 50 }));
}

/** One order is updated at a time, and timed from before its commit until the destination shows it. */
async function singleChange(shop: Shop, view: View): Promise<number> {
  const { source, orders } = shop;
  const times: number[] = [];
  const highest = await highestIn(source, orders.name, "id");
  for (let change = 0; change < WARM_UP_CHANGES + SINGLE_CHANGES; change++) {
    const id = highest - Math.floor((change * orders.rows) / 2 / (WARM_UP_CHANGES + SINGLE_CHANGES));
    const quantity = (): Promise<number> => quantityOf(shop, view, id);
    const before = await quantity();
    times.push(
      await secondsFor(async () => {
        await source.query(orders.update(id, id));
        await eventually(async () => (await quantity()) !== before, { intervalMs: 1 });
      }),
    );
  }
  return median(times.slice(WARM_UP_CHANGES));
}

/** The materialized view has no index, and its rows go no further than the source. */
async function refresh({ source }: Shop, { sql }: View, runs: number): Promise<number> {
  await source.query(`CREATE MATERIALIZED VIEW baseline AS ${sql} WITH NO DATA`);
  const times: number[] = [];
  while (times.length < runs) times.push(await secondsFor(() => source.query("REFRESH MATERIALIZED VIEW baseline")));
  await source.query("DROP MATERIALIZED VIEW baseline");
  return median(times);
}

async function costOf(shop: Shop, view: View, runs: number): Promise<Row> {
  const [own, baseline] = [await singleChange(shop, view), await refresh(shop, view, runs)];
  return {
    view: view.name,
    orders: shop.orders.rows,
    "one change, ms": (own * 1000).toFixed(1),
    "REFRESH, ms": Math.round(baseline * 1000),
    ratio: `${(baseline / own).toFixed(0)}x`,
  };
}

async function measureFlow(shop: Shop, runs: number): Promise<void> {
  const steady: Figures[] = [];
  const mixed: number[] = [];
  const scattered: number[] = [];
  while (steady.length < runs) steady.push(await steadyLoad(shop));
  const share = (shop.orders.rows * BACKLOG_SHARE) / runs;
  while (mixed.length < runs) mixed.push(await mixedBacklog(shop, share));
  while (scattered.length < runs) scattered.push(await scatteredBacklog(shop, 2 * share));
  await requireEqual(shop, ENRICHED_ORDERS);
  const work = `${ENRICHED_ORDERS.name} of ${shop.orders.rows} orders`;
  console.table([
    { work: `${work}: commit to visible in PostgreSQL`, ...summaryOf(steady) },
    { work: `${work}: a mixed backlog`, "changes/s": Math.round(median(mixed)) },
    { work: `${work}: a backlog of scattered updates`, "changes/s": Math.round(median(scattered)) },
  ]);
}

/** Views from a PostgreSQL source into PostgreSQL. At the default size, over 100k, 1M and 5M orders. */
export async function measureViews(servers: Servers, { rows, runs }: Options): Promise<void> {
  const costs: Row[] = [];
  const usual = rows / 2;
  for (const size of [usual / 10, usual, usual * 5]) {
    const shop = await openShop(servers, Math.ceil(size));
    const isLargest = size > usual;
    const stopJoin = await shop.follow(ENRICHED_ORDERS);
    costs.push(await costOf(shop, ENRICHED_ORDERS, isLargest ? 1 : runs));
    if (size === usual) await measureFlow(shop, runs);
    // The second view comes before the first goes, so that the orders are mirrored once.
    const stopSum = await shop.follow(GIFT_TOTALS);
    await stopJoin();
    costs.push(await costOf(shop, GIFT_TOTALS, runs));
    await requireEqual(shop, GIFT_TOTALS);
    await stopSum();
  }
  console.table(costs.toSorted((a, b) => a.view.localeCompare(b.view)));
}
