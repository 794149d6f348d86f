import { setTimeout as sleep } from "node:timers/promises";
import { connectView, eventually, startKafkaMock, startPostgres, startRowtide } from "@rowtide/testkit";
import fc from "fast-check";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { privateClusterUrl } from "../../apps/cli/src/private-cluster.ts";
import { kafkaPlace } from "../events/places.ts";
import { compacted } from "./result.ts";
import { TABLES, transaction, VALUES, VIEWS } from "./scene.ts";

const SEED = Number(process.env.ROWTIDE_VIEWS_SEED ?? 7);
const ROUNDS = Number(process.env.ROWTIDE_VIEWS_ROUNDS ?? 6);
const PATIENCE = { timeoutMs: 180_000, intervalMs: 250 };
const END_SESSIONS = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
  WHERE datname <> 'rowtide' AND application_name = 'rowtide'`;

const mentions = (sql, names) => names.filter((name) => new RegExp(`(FROM|JOIN) ${name}\\b`).test(sql));

/** The built product with all the views, each synced to PostgreSQL and some to Kafka. */
class Installation {
  views = new Map();

  async start(firstRows) {
    [this.postgres, this.kafka, this.rowtide] = await Promise.all([startPostgres(), startKafkaMock(1), startRowtide()]);
    onTestFinished(() => Promise.all([this.rowtide.stop(), this.postgres.stop(), this.kafka.stop()]));
    [this.source, this.warehouse] = [await this.postgres.createDatabase(), await this.postgres.createDatabase()];
    this.topics = kafkaPlace(this.kafka, { format: "upsert" });
    await this.source.query([TABLES, ...firstRows].join(";"));
    const configuration = { sourceType: "postgres", ...this.source.configuration };
    const add = async (name) => (await this.rowtide.api("POST", "/sources", { name, configuration })).sourceId;
    this.sourceIds = { main: await add("main"), regions: await add("regions") };

    for (const [name, { forms, topic }] of Object.entries(VIEWS)) {
      const view = await this.rowtide.api("POST", "/views", { name, ...this.definition(forms[0]) });
      this.views.set(name, { ...view, form: 0 });
      await connectView(this.rowtide, view, { destinationType: "postgres", ...this.warehouse.configuration });
      if (topic) await connectView(this.rowtide, view, { destinationType: "kafka", ...this.topics.configuration });
    }
  }

  definition(sql) {
    const sourceOf = (name) => this.views.get(name)?.sourceId ?? this.sourceIds[name] ?? this.sourceIds.main;
    const names = mentions(sql, [...Object.keys(VALUES), ...this.views.keys()]);
    return { sql, inputs: names.map((name) => ({ sourceId: sourceOf(name), name })) };
  }

  /** Gives each view its next form, and a new name unless another reads it. Its destinations keep the first name. */
  async edit() {
    for (const [name, view] of this.views) {
      view.form = (view.form + 1) % VIEWS[name].forms.length;
      const isRead = Object.values(VIEWS).some(({ forms }) => mentions(forms.join(), [name]).length > 0);
      const fields = { ...this.definition(VIEWS[name].forms[view.form]), name: isRead ? name : `${name}_${view.form}` };
      await this.rowtide.api("PATCH", `/views/${view.viewId}`, fields);
    }
  }

  async killWorker() {
    await eventually(() => this.rowtide.kill("worker"));
  }

  async killAll() {
    await this.rowtide.kill("all");
    this.rowtide = await startRowtide({ home: this.rowtide.home });
  }

  /** Those of the source, the views database and the destination. */
  async endSessions() {
    const cluster = new pg.Client(privateClusterUrl(this.rowtide.home, "postgres"));
    await cluster.connect();
    const ended = await Promise.all([
      cluster.query(END_SESSIONS).then(({ rows }) => rows),
      this.postgres.query(END_SESSIONS),
    ]);
    await cluster.end();
    for (const sessions of ended) expect(sessions).not.toEqual([]);
  }

  /** The view's present SQL, over the source's own tables. */
  afresh(name) {
    const sql = VIEWS[name].forms[this.views.get(name).form];
    const read = mentions(sql, [...this.views.keys()]).map((other) => `${other} AS (${this.afresh(other)})`);
    return `${read.length > 0 ? `WITH ${read}` : ""} SELECT * FROM (${sql}) AS result`;
  }

  async expectEqual(name, when) {
    const nulls = `SELECT result.* FROM (SELECT) one LEFT JOIN (${this.afresh(name)}) result ON false`;
    const columns = Object.keys((await this.source.query(nulls))[0]);
    // A message that was sent before an edit lacks the columns that are null in its row.
    const texts = (rows) =>
      rows.map((each) => JSON.stringify(columns.map((column) => each[column]?.toString() ?? null))).sort();
    const expected = texts(await this.source.query(this.afresh(name)));
    await eventually(async () => {
      expect(texts(await this.warehouse.query(`SELECT * FROM ${name}`)), `${name} in PostgreSQL, ${when}`).toEqual(
        expected,
      );
      if (!VIEWS[name].topic) return;
      const values = compacted(await this.topics.records(`views.${name}`)).map(({ value }) => value);
      expect(texts(values), `${name} in Kafka, ${when}`).toEqual(expected);
    }, PATIENCE);
    return expected.length;
  }
}

/** What strikes in one round, each while the source goes on changing. */
const FAULTS = [["killWorker"], ["edit"], ["endSessions"], ["edit", "killAll"], ["killAll"], ["edit", "killWorker"]];

test("under random changes and faults, each destination equals its query run afresh", {
  timeout: 3_600_000,
}, async () => {
  const transactions = fc.array(transaction, { minLength: 30, maxLength: 30 });
  const round = fc.record({ transactions, strikesAfter: fc.nat(20) });
  const [first, ...rounds] = fc.sample(fc.noBias(round), { seed: SEED, numRuns: ROUNDS + 2 });
  const installation = new Installation();
  await installation.start(first.transactions);
  const filled = new Set();

  for (const [number, { transactions, strikesAfter }] of rounds.entries()) {
    const faults = number === 0 ? [] : FAULTS[(SEED + number) % FAULTS.length];
    const write = async (some) => {
      // The pause spreads the changes over many commits of the feeds.
      for (const sql of some) await installation.source.query(sql).then(() => sleep(10));
    };
    const strike = async () => {
      for (const fault of faults) await installation[fault]();
    };
    await write(transactions.slice(0, strikesAfter));
    await Promise.all([write(transactions.slice(strikesAfter)), strike()]);
    for (const name of Object.keys(VIEWS)) {
      if (await installation.expectEqual(name, `round ${number} (${faults}) of seed ${SEED}`)) filled.add(name);
    }
  }
  expect([...filled].sort()).toEqual(Object.keys(VIEWS).sort());
});
