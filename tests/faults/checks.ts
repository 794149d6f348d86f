import { setTimeout as sleep } from "node:timers/promises";
import { selectRows } from "./connections.ts";
import { BANK_TOTAL, BULK_ROWS, FIRST_ROWS, SMALL_TABLES, TABLES } from "./model.ts";

const show = ({ id, n, body }) => `id ${id}, n ${n}${body ? `, body ${body}` : ""}`;
const of = (rows, table) => rows.filter((row) => row.table === table);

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

/** The first copy, and then every change up to the tick, once and in the order of the source's commits. */
function requireEveryChange(what, rows, model, tick) {
  const appended = SMALL_TABLES.flatMap((table) => {
    const lines = of(rows, table);
    requireSameRows(`${what}, copy of ${table}`, lines.splice(0, FIRST_ROWS[table]), model.rowsAt(table, 0));
    const misplaced = lines.find((line, index) => index > 0 && line.place <= lines[index - 1].place);
    if (misplaced) throw new Error(`${what}: the cursor of ${table} does not rise at ${show(misplaced)}.`);
    return lines;
  }).sort((a, b) => a.place - b.place);
  const expected = model.changes.filter((change) => change.table !== "bulk" && change.tick <= tick);
  // A delete may carry only its key, and an unchanged large value is read late.
  const describe = ({ table, deleted }, row, keepsBody) =>
    deleted ? `${table}: delete id ${row.id}` : `${table}: ${show(keepsBody ? { ...row, body: "" } : row)}`;
  requireSame(
    what,
    appended.map((row, index) => describe(row, row, expected[index]?.keepsBody)),
    expected.map((change) => describe(change, change.row, change.keepsBody)),
  );
}

/** `bulk` is copied while it changes. From wherever the copy found a row, each of its versions must follow once. */
function replay(what, lines) {
  const rows = new Map();
  for (const line of lines) {
    const earlier = rows.get(line.id);
    if (line.deleted ? !rows.delete(line.id) : earlier && line.n !== earlier.n + 1) {
      throw new Error(`${what}: ${JSON.stringify(line)} is out of turn after ${JSON.stringify(earlier)}.`);
    }
    if (!line.deleted) rows.set(line.id, line);
  }
  return [...rows.values()];
}

/** The destination is just what the source was after some commit, and no earlier one than `leastTick`. */
export async function requireRight({ title, isMirror, read }, model, leastTick, withBulk) {
  const rows = await read(withBulk ? TABLES : SMALL_TABLES);
  const tick = of(rows, "clock").at(-1)?.n;
  if (!(tick >= leastTick)) throw new Error(`The ${title} is at commit ${tick}, but was asked for ${leastTick}.`);
  const what = `The ${title} at commit ${tick}`;
  if (!isMirror) requireEveryChange(what, rows, model, tick);
  for (const table of [...(isMirror ? SMALL_TABLES : []), ...(withBulk ? ["bulk"] : [])]) {
    const found = isMirror ? of(rows, table) : replay(what, of(rows, table));
    requireSameRows(`${what}, ${table}`, found, model.rowsAt(table, tick));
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
