import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { expect } from "vitest";

export const SOURCE_TYPES = ["postgres", "mysql"];
export const MARIADB_SETTINGS = {
  max_allowed_packet: "1G",
  innodb_flush_log_at_trx_commit: 0,
  innodb_buffer_pool_size: "1G",
};

/** The statements of each step run on the source, then a sync follows, and then `compare` judges each destination. */
export interface SizeCase {
  readonly steps: Record<string, string>;
  compare(source, destination, step: string): Promise<void>;
}

const times = (count: number, make: (nth: number) => string): string[] =>
  Array.from({ length: count }, (_, at) => make(at + 1));
const series = (type: string, count: number): string =>
  type === "mysql" ? `seq_1_to_${count}` : `generate_series(1, ${count}) seq`;
const md5 = (value: string | Buffer): string => createHash("md5").update(value).digest("hex");

/** Visits the rows of a JSONL file, which may be too large to hold. */
async function eachLine(file: string, visit: (row, line: string) => void): Promise<void> {
  for await (const line of createInterface({ input: createReadStream(file) }))
    visit(JSON.parse(line)._airbyte_data, line);
}

/** A table's rows as texts. Of a file, the last line for each id. */
async function rowsIn(destination, table: string, columns: string[]) {
  const latest = new Map();
  for (const row of await destination.rows(table)) latest.set(row.id, { ...row, ...row._rowtide_overflow });
  return textsOf(
    [...latest.values()].filter((row) => !row._ab_cdc_deleted_at),
    columns,
  );
}

function textsOf(rows, columns: string[]) {
  return rows.sort((a, b) => a.id - b.id).map((row) => columns.map((name) => String(row[name] ?? null)));
}

export function oneTransaction(type: string, rows: number): SizeCase {
  const totals = "SELECT concat(count(*), ' ', coalesce(sum(id), 0), ' ', coalesce(sum(n), 0)) AS totals FROM t";
  return {
    steps: {
      copy: "CREATE TABLE t (id int PRIMARY KEY, n int, v text)",
      insert: `INSERT INTO t SELECT seq, 0, repeat(md5(concat(seq)), 3) FROM ${series(type, rows)}`,
      update: "UPDATE t SET n = 1 + id % 7",
    },
    async compare(source, destination, step) {
      const [expected] = await source.query(totals);
      if (destination.query) return expect(await destination.query(totals)).toEqual([expected]);
      if (step !== "update") return;
      let [inserted, count, ids, sum] = [0, 0, 0, 0];
      await eachLine(destination.file("t"), ({ id, n }) => {
        if (n === 0) inserted++;
        else [count, ids, sum] = [count + 1, ids + id, sum + n];
      });
      expect([inserted, `${count} ${ids} ${sum}`]).toEqual([rows, expected.totals]);
    },
  };
}

export const VALUE_KINDS = ["text", "bytes", "json"];

/** The value's bytes do not repeat within its first 64 KB, and need escapes in every format. */
export function largeValue(type: string, kind: string, bytes: number): SizeCase {
  const mysql = type === "mysql";
  const columnType = {
    text: mysql ? "longtext CHARSET utf8mb4" : "text",
    bytes: mysql ? "longblob" : "bytea",
    json: "json",
  }[kind];
  const value = (seed: number): string => {
    const digests = times(2048, (nth) => md5(`${seed} ${nth}`));
    const unit =
      kind === "json" ? digests.map((digest, n) => `{"${digest}": ${n}},\n`).join("") : digests.join(`"é,\n`);
    const text = `repeat('${unit}', ${Math.ceil(bytes / Buffer.byteLength(unit))})`;
    if (kind === "json") return `concat('[', ${text}, '0]')${mysql ? "" : "::json"}`;
    return kind === "bytes" && !mysql ? `convert_to(${text}, 'UTF8')` : text;
  };
  const digests = (database: string): string => {
    const text = database === "mysql" ? "v" : "v::text";
    // A file has JSON on one line.
    const hashed = { text: "v", bytes: "v", json: `replace(${text}, '\n', ' ')` }[kind];
    return `SELECT id, n, md5(${hashed}) AS v FROM t ORDER BY id`;
  };
  return {
    steps: {
      copy: `CREATE TABLE t (id int PRIMARY KEY, v ${columnType}, n int); INSERT INTO t VALUES (1, ${value(1)}, 0)`,
      insert: `INSERT INTO t VALUES (2, ${value(2)}, 0)`,
      update: `UPDATE t SET v = ${value(3)} WHERE id = 1`,
      "update beside it": "UPDATE t SET n = 1 WHERE id = 2",
    },
    async compare(source, destination) {
      const expected = await source.query(digests(type));
      if (destination.query) return expect(await destination.query(digests(destination.type))).toEqual(expected);
      const latest = [];
      await eachLine(destination.file("t"), ({ id, n, v }, line) => {
        const json = line.slice(line.indexOf('"v":') + 4, line.lastIndexOf(',"n":'));
        latest[id - 1] = {
          id,
          n,
          v: md5({ text: v, bytes: kind === "bytes" && Buffer.from(v, "base64"), json }[kind]),
        };
      });
      expect(latest).toEqual(expected);
    },
  };
}

/** As many columns as the source's transactional tables can have, in rows that nearly fill a page of it. */
export function manyColumns(type: string): SizeCase {
  const count = type === "mysql" ? 1016 : 1599;
  const typeOf = (nth: number): string => (nth % 100 === 0 ? "text" : type === "mysql" && nth > 100 ? "bigint" : "int");
  const columns = times(count, (nth) => `c${nth}`);
  const insert = (id: number): string => `INSERT INTO t VALUES (${id}, ${times(count, (nth) => `'${id * nth}'`)})`;
  return {
    steps: {
      copy: `CREATE TABLE t (id int PRIMARY KEY, ${times(count, (nth) => `c${nth} ${typeOf(nth)}`)}); ${insert(1)}; ${insert(2)}`,
      change: `${insert(3)}; UPDATE t SET c1 = -1, c${count} = NULL WHERE id = 1; DELETE FROM t WHERE id = 2`,
    },
    async compare(source, destination) {
      expect(await rowsIn(destination, "t", columns)).toEqual(textsOf(await source.query("SELECT * FROM t"), columns));
    },
  };
}

/** Each has a shape of its own, and one transaction changes them all. */
export function manyTables(count: number): SizeCase {
  const create = (nth: number): string => `CREATE TABLE t${nth} (id int PRIMARY KEY, c${nth} text)`;
  const fill = (nth: number): string => `INSERT INTO t${nth} VALUES (1, 'a'), (2, 'b')`;
  const change = (nth: number): string =>
    `INSERT INTO t${nth} VALUES (3, 'c${nth}'); UPDATE t${nth} SET c${nth} = 'z' WHERE id = 1; DELETE FROM t${nth} WHERE id = 2`;
  const all = times(count, (nth) => `SELECT ${nth} AS t, id, c${nth} AS v FROM t${nth}`);
  async function read(database) {
    const rows = [];
    for (let at = 0; at < count; at += 200)
      rows.push(...(await database.query(all.slice(at, at + 200).join(" UNION ALL "))));
    return rows.map(({ t, id, v }) => `${t} ${id} ${v}`).sort();
  }
  return {
    steps: {
      copy: times(count, (nth) => `BEGIN; ${create(nth)}; ${fill(nth)}; COMMIT`).join(";"),
      change: `BEGIN; ${times(count, change).join(";")}; COMMIT`,
      idle: "SELECT 1",
    },
    async compare(source, destination) {
      const landed = destination.query ? await read(destination) : [];
      for (let nth = 1; !destination.query && nth <= count; nth++) {
        for (const row of await rowsIn(destination, `t${nth}`, ["id", `c${nth}`]))
          landed.push(`${nth} ${row.join(" ")}`);
      }
      expect(landed.sort()).toEqual(await read(source));
    },
  };
}
