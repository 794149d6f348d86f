import { join } from "node:path";
import {
  createConnection,
  eventually,
  queryDuckdb,
  readJsonl,
  startGate,
  startMariadb,
  startPostgres,
  startRowtide,
} from "@rowtide/testkit";
import { expect, onTestFinished, test } from "vitest";

const ROWS = 30_000;
// About a third of what the source sends for the table.
const PART_OF_THE_TABLE = 5_000_000;
const COLUMNS = "SELECT id, version, note FROM events ORDER BY id";

test.each([
  { sourceType: "postgres", startSource: startPostgres, series: `generate_series(1, ${ROWS}) AS seq` },
  { sourceType: "mysql", startSource: startMariadb, series: `seq_1_to_${ROWS}` },
])(
  "kill -9 in the first copy and again in the stream loses and doubles no row from $sourceType",
  async ({ sourceType, startSource, series }) => {
    const [sourceServer, warehouseServer] = await Promise.all([startSource(), startPostgres()]);
    const [source, warehouse] = await Promise.all([sourceServer.createDatabase(), warehouseServer.createDatabase()]);
    const gate = await startGate(sourceServer.port);
    let rowtide = await startRowtide();
    onTestFinished(async () => {
      await rowtide.stop();
      gate.close();
      await Promise.all([sourceServer.stop(), warehouseServer.stop()]);
    });
    await source.query(`
      CREATE TABLE events (id int PRIMARY KEY, version int NOT NULL, note text NOT NULL);
      INSERT INTO events SELECT seq, 1, repeat(md5(concat(seq)), 16) FROM ${series}`);

    const connections = [];
    for (const destination of [
      { destinationType: "local-json", destination_path: "/json" },
      { destinationType: "duckdb", destination_path: "/mirror.duckdb" },
      { destinationType: "postgres", ...warehouse.configuration },
    ]) {
      connections.push(
        await createConnection(rowtide, { sourceType, ...source.configuration, port: gate.port }, destination),
      );
    }

    /** The gate keeps each job from ever reaching its end, so the kill is certain to find all three halfway. */
    async function killHalfway(state, part) {
      gate.stallAfter(PART_OF_THE_TABLE);
      const jobs = await Promise.all(
        connections.map((connectionId) => rowtide.api("POST", "/jobs", { connectionId, jobType: "sync" })),
      );
      for (const { jobId } of jobs) {
        await eventually(async () => {
          const job = await rowtide.api("GET", `/jobs/${jobId}`);
          expect(job).toMatchObject({ status: "running", streams: [{ state }] });
          expect(job.streams[0].rows).toBeGreaterThan(0);
          expect(job.streams[0].rows).toBeLessThan(ROWS);
        });
      }
      gate.stallAfter(Infinity);
      await rowtide.kill(part);
      rowtide = await startRowtide({ home: rowtide.home });
      // Nobody asks for these jobs again.
      for (const { jobId } of jobs) expect(await rowtide.jobEnd(jobId)).toMatchObject({ status: "succeeded" });
    }

    async function expectEveryRowOnce(appendedLines) {
      const expected = await source.query(COLUMNS);
      expect(await warehouse.query(COLUMNS)).toEqual(expected);
      expect(await queryDuckdb(join(rowtide.localRoot, "mirror.duckdb"), COLUMNS)).toEqual(expected);
      const lines = readJsonl(join(rowtide.localRoot, "json/_airbyte_raw_events.jsonl"));
      expect(lines).toHaveLength(appendedLines);
      const replayed = new Map();
      for (const { id, version, note, _ab_cdc_deleted_at } of lines) {
        if (_ab_cdc_deleted_at) expect(replayed.delete(id)).toBe(true);
        else if (version === (replayed.get(id)?.version ?? 0) + 1) replayed.set(id, { id, version, note });
        else expect.unreachable(`Version ${version} of row ${id} is out of turn.`);
      }
      expect([...replayed.values()].sort((a, b) => a.id - b.id)).toEqual(expected);
    }

    await killHalfway("copying", "all");
    await expectEveryRowOnce(ROWS);

    for (let first = 1; first <= ROWS; first += 1000) {
      await source.query(
        `UPDATE events SET version = 2, note = reverse(note) WHERE id BETWEEN ${first} AND ${first + 999}`,
      );
    }
    await source.query("DELETE FROM events WHERE id <= 100");
    await killHalfway("streaming", "main");
    await expectEveryRowOnce(2 * ROWS + 100);
  },
  240_000,
);
