import { setTimeout as sleep } from "node:timers/promises";
import { BANK_TOTAL, BULK_ROWS, FIRST_ROWS, KEYED_TABLES, SMALL_TABLES, TABLES } from "./model.ts";
import { selectRows } from "./readers.ts";
import { changedVersions, consume, firstDeliveries, markCopied, replay, requireRisingCursors } from "./replays.ts";

const show = ({ id, n, body }) => `id ${id}, n ${n}${body ? `, body ${body}` : ""}`;
const of = (rows, table) => rows.filter((row) => row.table === table);
const byPlace = (a, b) => a.place - b.place;

/** Names the first difference, since a whole diff of 50,000 rows would help nobody. */
function requireSame(what, found, expected) {
  const at = expected.findIndex((line, index) => line !== found[index]);
  if (at < 0 && found.length === expected.length) return;
  const around = (lines) =>
    lines
      .slice(at < 0 ? expected.length : at)
      .slice(0, 4)
      .join("\n  ");
  throw new Error(
    `${what}: ${found.length} rows, of ${expected.length} expected. From the first difference:\n` +
      `found\n  ${around(found)}\nexpected\n  ${around(expected)}`,
  );
}

function requireSameRows(what, found, expected) {
  requireSame(what, found.map(show).sort(), expected.map(show).sort());
}

/**
 * The first copy, and then every change up to the tick, once and in the order of the source's commits. A history has
 * no line for a delete.
 */
function requireEveryChange(what, rows, model, tick, isHistory = false) {
  const tables = SMALL_TABLES.filter((table) => !isHistory || KEYED_TABLES.includes(table));
  const appended = tables
    .flatMap((table) => {
      const lines = of(rows, table);
      requireSameRows(`${what}, copy of ${table}`, lines.splice(0, FIRST_ROWS[table]), model.rowsAt(table, 0));
      const misplaced = lines.find((line, index) => index > 0 && line.place <= lines[index - 1].place);
      if (misplaced) throw new Error(`${what}: the cursor of ${table} does not rise at ${show(misplaced)}.`);
      return lines;
    })
    .sort(byPlace);
  const expected = model.changes.filter(
    (change) => tables.includes(change.table) && change.tick <= tick && !(isHistory && change.deleted),
  );
  // A delete may carry only its key, and an unchanged large value is read late.
  const describe = ({ table, deleted }, row, keepsBody) =>
    deleted && !isHistory
      ? `${table}: delete id ${row.id}`
      : `${table}: ${show(keepsBody && !isHistory ? { ...row, body: "" } : row)}`;
  requireSame(
    what,
    appended.map((row, index) => describe(row, row, expected[index]?.keepsBody)),
    expected.map((change) => describe(change, change.row, change.keepsBody)),
  );
}

/** Each kind of connection judges its lines, and gives the rows that they come to, for the tables that it can. */
const JUDGES = {
  mirror: (_what, lines) => ({ tables: TABLES, rows: lines }),
  append(what, lines, model, tick, { isPartial }) {
    requireEveryChange(what, lines, model, tick);
    return { tables: ["bulk"], rows: replay(what, markCopied(of(lines, "bulk")), { isPartial }) };
  },
  history(what, lines, model, tick) {
    requireEveryChange(what, changedVersions(what, lines), model, tick, true);
    return { tables: KEYED_TABLES, rows: lines.filter(({ ended }) => ended === null) };
  },
  events(what, lines, model, tick, { type }) {
    const first = firstDeliveries(what, lines);
    // No copied row may follow a newer change of its key. A webhook also keeps the order of all changes.
    requireRisingCursors(
      what,
      first.filter(({ table, isCopied }) => table !== "tags" || !isCopied),
      ({ table, id }) => `${table} ${id}`,
    );
    if (type === "webhook")
      requireRisingCursors(
        what,
        first.filter(({ isCopied }) => !isCopied),
        () => "all",
      );
    first.sort(byPlace);
    requireEveryChange(what, first, model, tick);
    replay(what, of(first, "bulk"), { isPartial: true, copiesRepeat: true });
    // A large value that is read late may be that of a later commit.
    const tables = KEYED_TABLES.filter((table) => table !== "docs" || tick === model.tick);
    return { tables, rows: consume(lines) };
  },
};

export async function tickOf({ read }) {
  return latestTick(await read(["clock"]));
}

const latestTick = (lines) => of(lines, "clock").reduce((latest, { n }) => Math.max(latest, n), -1);

/** The destination is just what the source was after some commit, and no earlier one than `leastTick`. */
export async function requireRight(connection, model, leastTick, withBulk) {
  const { title, kind, read } = connection;
  const wanted = withBulk ? TABLES : SMALL_TABLES;
  const lines = await read(wanted);
  const tick = latestTick(lines);
  if (tick < leastTick) throw new Error(`The ${title} is at commit ${tick}, but was asked for ${leastTick}.`);
  const what = `The ${title} at commit ${tick}`;
  const { tables, rows } = JUDGES[kind](what, lines, model, tick, connection);
  for (const table of tables.filter((table) => wanted.includes(table))) {
    requireSameRows(`${what}, ${table}`, of(rows, table), model.rowsAt(table, tick));
  }
}

/** With the writers at rest, the source's own SELECT judges the model, and the columns that the model leaves out. */
export async function requireLikeSource(source, workload, mirrors) {
  const rows = await selectRows(source.query, TABLES);
  const { model } = workload;
  for (const table of TABLES)
    requireSameRows(`The source's ${table}`, of(rows, table), model.rowsAt(table, model.tick));
  for (const table of ["shapes", "bulk"]) {
    const sql = `SELECT ${["id", ...(await workload.addedColumns(table))].join(", ")} FROM ${table} ORDER BY id`;
    const lines = async ({ query }) => (await query(sql)).map((row) => Object.values(row).join());
    const expected = await lines(source);
    for (const mirror of mirrors) requireSame(`The ${mirror.title}, ${sql}`, await lines(mirror), expected);
  }
}

/**
 * Reads a mirror again and again until `signal` aborts, and gives the number of reads. The bank's total never changes,
 * and a refresh of `bulk` leaves the old rows there until the new ones are whole.
 */
export async function watchMirror({ title, type, query }, isRefreshed, signal) {
  const sql = `SELECT (SELECT sum(n) FROM checking) + (SELECT sum(n) FROM savings) AS total,
    ${isRefreshed ? "(SELECT count(*) FROM bulk)" : BULK_ROWS} AS bulk`;
  let reads = 0;
  while (!signal.aborted) {
    // The server may be down, or the file in use.
    const [seen] = await query(sql).catch(() => []);
    if (seen && (Number(seen.total) !== BANK_TOTAL || Math.abs(Number(seen.bulk) - BULK_ROWS) > BULK_ROWS / 50)) {
      throw new Error(`A reader of the ${title} saw a bank total of ${seen.total} and ${seen.bulk} rows in bulk.`);
    }
    if (seen) reads++;
    await sleep(type === "duckdb" ? 500 : 40, null, { signal }).catch(() => {});
  }
  return reads;
}
