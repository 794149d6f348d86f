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

/** Changes a second. A view cannot be paused, so the source's sender is held still while the backlog is written. */
async function backlog(shop: Shop, deletes: number): Promise<number> {
  const { source, orders } = shop;
  const size = ROWS_PER_BACKLOG_TRANSACTION;
  const [first, rounds] = [await roundsSoFar(shop, size), Math.ceil(deletes / size)];
  // In this order, the last insert ends the backlog.
  const statements = Array.from({ length: rounds }, (_, round) => orders.changeRound(first + round, size).reverse());
  const [{ pid }] = (await source.query(
    "SELECT active_pid AS pid FROM pg_replication_slots WHERE database = current_database()",
  )) as [{ pid: number }];
  process.kill(pid, "SIGSTOP");
  try {
    await runAll(source, "postgres", statements.flat());
  } finally {
    process.kill(pid, "SIGCONT");
  }
  const hasArrived = async (): Promise<boolean> => (await roundsSoFar(shop, size)) === first + rounds;
  return (3 * rounds * size) / (await secondsFor(() => eventually(hasArrived, { timeoutMs: 600_000, intervalMs: 50 })));
}

/** One order is updated at a time, and timed from before its commit until the destination shows it. */
async function singleChange({ source, target, orders }: Shop, view: View): Promise<number> {
  const times: number[] = [];
  const highest = await highestIn(source, orders.name, "id");
  for (let change = 0; change < WARM_UP_CHANGES + SINGLE_CHANGES; change++) {
    const id = highest - Math.floor((change * orders.rows) / 2 / (WARM_UP_CHANGES + SINGLE_CHANGES));
    const where = view === ENRICHED_ORDERS ? `order_id = ${id}` : "true";
    const quantity = async (): Promise<unknown> =>
      (await target.query(`SELECT sum(quantity) FROM ${view.name} WHERE ${where}`))[0]!.sum;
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
  const rates: number[] = [];
  while (steady.length < runs) steady.push(await steadyLoad(shop));
  while (rates.length < runs) rates.push(await backlog(shop, (shop.orders.rows * BACKLOG_SHARE) / runs));
  await requireEqual(shop, ENRICHED_ORDERS);
  const work = `${ENRICHED_ORDERS.name} of ${shop.orders.rows} orders`;
  console.table([
    { work: `${work}: commit to visible in PostgreSQL`, ...summaryOf(steady) },
    { work: `${work}: a backlog`, "changes/s": Math.round(median(rates)) },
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
