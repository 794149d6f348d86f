import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { BODY_REPEATS, FIRST_ROWS, firstN, Model, operationsOf, TABLES, WRITERS } from "./model.ts";

const DIALECTS = {
  postgres: {
    series: (count) => `generate_series(1, ${count}) AS seq`,
    prepare: "ALTER TABLE tags REPLICA IDENTITY FULL; ALTER TABLE docs ALTER body SET STORAGE EXTERNAL",
    session: "SET lock_timeout = '2s'",
    widen: (column) => `ALTER ${column} TYPE bigint`,
    schema: "current_schema()",
  },
  mysql: {
    series: (count) => `seq_1_to_${count}`,
    prepare: "DO 0",
    session: "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; SET lock_wait_timeout = 2",
    widen: (column) => `MODIFY ${column} bigint`,
    schema: "database()",
  },
};

export const ALTERATIONS = ["add", "add with a default", "rename", "widen", "drop"];

const BEAT = { transfer: { from: 1, to: 1, amount: 1 }, operations: [] };

const bodySql = (table, seed) => `repeat(md5(concat(${seed})), ${BODY_REPEATS[table]})`;
const absent = (table, id) => `NOT EXISTS (SELECT 1 FROM (SELECT id FROM ${table} WHERE id = ${id} LIMIT 1) other)`;

function insertSql(table, id, n, seed) {
  if (table in BODY_REPEATS) return `INSERT INTO ${table} (id, n, body) SELECT ${id}, ${n}, ${bodySql(table, seed)}`;
  return `INSERT INTO ${table} (id, n) SELECT ${id}, ${n}`;
}

const STATEMENTS = {
  add: ({ table, id, amount }) => `UPDATE ${table} SET n = n + ${amount} WHERE id = ${id}`,
  bump: ({ table, id, span }) =>
    `UPDATE ${table} SET n = n + 1 WHERE id BETWEEN ${id} AND ${id + span} AND id % ${WRITERS} = ${id % WRITERS}`,
  insert: ({ table, id, seed }) => `${insertSql(table, id, 0, seed)} FROM (SELECT 1) one WHERE ${absent(table, id)}`,
  rewrite: ({ table, id, seed }) => `UPDATE ${table} SET n = n + 1, body = ${bodySql(table, seed)} WHERE id = ${id}`,
  delete: ({ table, id }) => `DELETE FROM ${table} WHERE id = ${id}`,
  move: ({ table, id, to }) => `UPDATE ${table} SET id = ${to} WHERE id = ${id} AND ${absent(table, to)}`,
  tag: ({ id, label }) => insertSql("tags", id, label),
  relabel: ({ id, label }) => `UPDATE tags SET n = ${(label + 1) % 3} WHERE id = ${id} AND n = ${label}`,
  untag: ({ id, label }) => `DELETE FROM tags WHERE id = ${id} AND n = ${label}`,
};

/** A fault or a lock may fail a statement, but bad SQL or bad data is a mistake in the test. */
function requirePassing(error) {
  if (/^(22|23|42)/.test(error.sqlState ?? error.code)) throw error;
}

/** The application: it writes to the source, and keeps the model in step with what the source says has committed. */
export class Workload {
  model = new Model();
  /** The transactions that were meant to commit, by the number under which each notes its commit. */
  begun = [];
  alterations = 0;
  #database;
  #dialect;
  #sessions = [];
  #lastUses = [];
  #columnsNamed = 0;

  constructor(type, database) {
    this.#database = database;
    this.#dialect = DIALECTS[type];
  }

  async createTables() {
    const { query } = this.#database;
    for (const table of TABLES) {
      const key = table === "tags" ? "" : "PRIMARY KEY";
      await query(
        `CREATE TABLE ${table} (id int ${key}, n int NOT NULL ${table in BODY_REPEATS ? ", body text" : ""})`,
      );
    }
    await query(`CREATE TABLE commits (tick int PRIMARY KEY, number int NOT NULL);
      CREATE TABLE signals (id varchar(42) PRIMARY KEY, type varchar(32), data text); ${this.#dialect.prepare}`);
    for (const table of TABLES) {
      await query(`${insertSql(table, "seq", firstN(table), "seq")} FROM ${this.#dialect.series(FIRST_ROWS[table])}`);
    }
  }

  /** Runs each writer's transactions, all writers at once, and the alteration beside them. */
  async run({ transactions = [], alteration, altered = "shapes" }, pauseMs = 0) {
    const write = async (list, writer) => {
      for (const transaction of list) {
        await this.#onSession(writer, (query) => this.#transact(query, transaction));
        await sleep(pauseMs);
      }
    };
    const altering = alteration && this.#onSession(WRITERS, (query) => this.#alter(query, altered, alteration));
    await Promise.all([...transactions.map(write), altering]);
  }

  /** A bare transfer, beside whatever else runs. */
  beat() {
    return this.#onSession(WRITERS + 1, (query) => this.#transact(query, BEAT));
  }

  askForBackfill(table) {
    const data = JSON.stringify({ "data-collections": [table] });
    return this.#database.query(`INSERT INTO signals VALUES ('${randomUUID()}', 'execute-snapshot', '${data}')`);
  }

  /** A commit that a crash leaves in doubt is known by its row in `commits`. Gives the latest tick. */
  async catchUp() {
    const sql = `SELECT number FROM commits WHERE tick > ${this.model.tick} ORDER BY tick`;
    for (const { number } of await this.#database.query(sql)) this.model.commit(this.begun[number]);
    return this.model.tick;
  }

  /** The columns that DDL has given to the table. */
  async addedColumns(table, query = this.#database.query) {
    const rows = await query(
      `SELECT column_name AS name FROM information_schema.columns WHERE table_schema = ${this.#dialect.schema}
       AND table_name = '${table}' AND column_name NOT IN ('id', 'n', 'body') ORDER BY ordinal_position`,
    );
    return rows.map(({ name }) => name);
  }

  async #transact(query, transaction) {
    const number = transaction.rollsBack ? null : this.begun.push(transaction) - 1;
    await query("BEGIN");
    for (const operation of operationsOf(transaction)) await query(STATEMENTS[operation.verb](operation));
    await query(number === null ? "ROLLBACK" : `INSERT INTO commits SELECT n, ${number} FROM clock; COMMIT`);
  }

  async #alter(query, table, alteration) {
    const added = await this.addedColumns(table, query);
    const [oldest] = added;
    const fresh = `c${++this.#columnsNamed}`;
    const actions = {
      add: `ADD ${fresh} int`,
      "add with a default": `ADD ${fresh} int DEFAULT ${this.#columnsNamed}`,
      rename: `RENAME COLUMN ${oldest} TO ${fresh}`,
      widen: this.#dialect.widen(oldest),
      drop: `DROP ${oldest}`,
    };
    const chosen = added.length > 3 ? "drop" : oldest ? alteration : "add with a default";
    await query(`ALTER TABLE ${table} ${actions[chosen]}`);
    this.alterations++;
  }

  /** One use of a session at a time, however many runs there are. */
  #onSession(index, use) {
    this.#lastUses[index] = Promise.resolve(this.#lastUses[index]).then(() => this.#useSession(index, use));
    return this.#lastUses[index];
  }

  async #useSession(index, use) {
    try {
      if (!this.#sessions[index]) {
        this.#sessions[index] = await this.#database.connect();
        await this.#sessions[index].query(this.#dialect.session);
      }
      await use(this.#sessions[index].query);
    } catch (error) {
      requirePassing(error);
      await this.#sessions[index]?.close().catch(() => {});
      this.#sessions[index] = undefined;
    }
  }
}
