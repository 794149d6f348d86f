import { createHash } from "node:crypto";
import fc from "fast-check";

export const WRITERS = 3;
export const BULK_ROWS = 50_000;
const ACCOUNTS = 8;
const OPENING_BALANCE = 1000;
export const BANK_TOTAL = 2 * ACCOUNTS * OPENING_BALANCE;

/**
 * Every table has the integers `id` and `n`, and `id` is the key of all but `tags`. `clock` counts the commits, `docs`
 * has values that PostgreSQL stores out of line, and `shapes` takes DDL. So does `bulk`, while it is being copied.
 */
export const FIRST_ROWS = {
  checking: ACCOUNTS,
  savings: ACCOUNTS,
  clock: 1,
  docs: 12,
  tags: 6,
  shapes: 12,
  bulk: BULK_ROWS,
};
export const TABLES = Object.keys(FIRST_ROWS);
export const SMALL_TABLES = TABLES.filter((table) => table !== "bulk");
export const KEYED_TABLES = TABLES.filter((table) => table !== "tags");

/** The tables with a `body`, which is this many repeats of a number's MD5. */
export const BODY_REPEATS = { docs: 150, bulk: 4 };

export const md5 = (text) => createHash("md5").update(text).digest("hex");
export const firstN = (table) => (table === "checking" || table === "savings" ? OPENING_BALANCE : 0);

/** The model holds a body's MD5. */
const withBody = (table, seed) => table in BODY_REPEATS && { body: md5(md5(`${seed}`).repeat(BODY_REPEATS[table])) };

const firstStates = new Map();
function firstState(table) {
  if (!firstStates.has(table)) {
    const ids = Array.from({ length: FIRST_ROWS[table] }, (_, index) => index + 1);
    firstStates.set(table, new Map(ids.map((id) => [id, { id, n: firstN(table), ...withBody(table, id) }])));
  }
  return new Map(firstStates.get(table));
}

/**
 * A transaction of one writer. Writers share the accounts and the clock, whose locks order them, and otherwise keep to
 * ids of their own. So concurrent transactions do just what they would do one by one, in the order of their commits.
 */
export function transactionOf(writer, tables = ["docs", "shapes", "bulk"]) {
  const ownId = (rows) => fc.noBias(fc.nat(Math.ceil(rows / WRITERS))).map((index) => index * WRITERS + writer + 1);
  const operation = (verb, table, fields = {}) =>
    fc.record({ verb: fc.constant(verb), table: fc.constant(table), id: ownId(FIRST_ROWS[table] * 1.2), ...fields });
  const label = fc.nat(2);
  const operations = fc.oneof(
    ...tables.flatMap((table) => [
      operation("insert", table, { seed: fc.nat() }),
      operation("bump", table, { span: table === "bulk" ? fc.nat(300) : fc.constant(0) }),
      operation("delete", table),
      operation("move", table, { to: ownId(FIRST_ROWS[table] * 1.2) }),
    ]),
    operation("rewrite", "docs", { seed: fc.nat() }),
    { weight: 2, arbitrary: operation("tag", "tags", { label }) },
    operation("relabel", "tags", { label }),
    operation("untag", "tags", { label }),
  );
  const account = fc.integer({ min: 1, max: ACCOUNTS });
  return fc.record({
    transfer: fc.record({ from: account, to: account, amount: fc.integer({ min: -99, max: 99 }).filter(Boolean) }),
    operations: fc.array(operations, { maxLength: 4 }),
    rollsBack: fc.nat(7).map((draw) => draw === 3),
  });
}

/** The transaction's operations in the order in which they run. A transfer's two halves lie far apart. */
export function operationsOf({ transfer: { from, to, amount }, operations }) {
  return [
    { verb: "add", table: "checking", id: from, amount: -amount },
    // So that a row of `bulk` can move into any part of the table, whether that is copied already or not.
    ...operations.flatMap((step) =>
      step.table === "bulk" && step.to ? [{ ...step, verb: "delete", id: step.to }, step] : step,
    ),
    { verb: "add", table: "savings", id: to, amount },
    { verb: "add", table: "clock", id: 1, amount: 1 },
  ];
}

/** What the source should hold after each commit, and every change that led there. */
export class Model {
  tick = 0;
  /** `keepsBody` marks an update that leaves a large value as it is, so that the log may leave it out. */
  changes = [];
  #rows = Object.fromEntries(TABLES.map((table) => [table, firstState(table)]));
  #lastTag = FIRST_ROWS.tags;

  commit(transaction) {
    this.tick++;
    for (const operation of operationsOf(transaction)) this.#apply(operation);
  }

  rowsAt(table, tick) {
    const rows = firstState(table);
    for (const change of this.changes) {
      if (change.table !== table || change.tick > tick) continue;
      if (change.deleted) rows.delete(change.key);
      else rows.set(change.key, change.row);
    }
    return [...rows.values()];
  }

  #apply({ verb, table, id, amount, seed, span, to, label }) {
    const rows = this.#rows[table];
    const put = (key, row, keepsBody = false) => {
      rows.set(key, row);
      this.changes.push({ tick: this.tick, table, key, row, keepsBody });
    };
    const remove = (key) => {
      this.changes.push({ tick: this.tick, table, key, row: rows.get(key), deleted: true });
      rows.delete(key);
    };
    const add = (key, step) => rows.has(key) && put(key, { ...rows.get(key), n: rows.get(key).n + step }, true);
    const tagged = () => [...rows.keys()].filter((key) => rows.get(key).id === id && rows.get(key).n === label);
    const row = rows.get(id);

    if (verb === "add") add(id, amount);
    if (verb === "bump") for (let key = id; key <= id + span; key += WRITERS) add(key, 1);
    if (verb === "insert" && !row) put(id, { id, n: 0, ...withBody(table, seed) });
    if (verb === "rewrite" && row) put(id, { id, n: row.n + 1, ...withBody(table, seed) });
    if (verb === "delete" && row) remove(id);
    if (verb === "move" && row && !rows.has(to)) {
      remove(id);
      put(to, { ...row, id: to }, true);
    }
    if (verb === "tag") put(++this.#lastTag, { id, n: label });
    if (verb === "relabel") for (const key of tagged()) put(key, { id, n: (label + 1) % 3 });
    if (verb === "untag") for (const key of tagged()) remove(key);
  }
}
