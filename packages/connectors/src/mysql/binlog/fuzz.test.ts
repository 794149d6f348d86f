import { crc32 } from "node:zlib";
import { type DatabaseServer, startMariadb } from "@rowtide/testkit";
import { afterAll, afterEach, beforeAll, expect, test, vi } from "vitest";
import { fuzz } from "../../fuzzing.ts";
import { Positions } from "../position.ts";
import { createReader, isMariadb, Trial } from "../trial.ts";
import { EventReader } from "./dump.ts";
import { EventType } from "./events.ts";

/** While set, these events stand in for every dump of the binlog. */
const replay = vi.hoisted(() => ({ events: null as Buffer[] | null }));

vi.mock("./dump.ts", async (original) => {
  const dump = await original<typeof import("./dump.ts")>();
  async function* dumpBinlog(server, from) {
    if (!replay.events) return yield* dump.dumpBinlog(server, from);
    const reader = new dump.EventReader(from);
    for (const event of replay.events) reader.accept(Buffer.concat([Buffer.of(0), event]), 0, event.length + 1);
    yield reader.take();
  }
  return { ...dump, dumpBinlog };
});

let server: DatabaseServer;
let mariadb: boolean;
beforeAll(async () => {
  server = await startMariadb({ tls: true });
  mariadb = await isMariadb(server);
  await createReader(server);
});
afterEach(() => {
  replay.events = null;
  vi.restoreAllMocks();
});
afterAll(() => server.stop());

const TABLES = `CREATE TABLE t (id int PRIMARY KEY, d decimal(30, 11), f float, g double, b bit(11), y year, a date, c time(3),
    e datetime(6), s timestamp(2) NULL, n enum('x', 'y'), m set('p', 'q'), l varchar(300) CHARSET latin1, w text CHARSET utf16,
    x binary(4), z longblob, p point);
  CREATE TABLE j (id int PRIMARY KEY, v json);
  CREATE TABLE child (j int, FOREIGN KEY (j) REFERENCES j (id) ON UPDATE CASCADE)`;
const ROWS = `BEGIN;
  INSERT INTO t VALUES (1, -1234567890123.456, 1.5, 1e300, 5, 2024, '2024-03-10', '-12:00:01.5', '2024-03-10 02:30:00.123456',
    '2024-03-10 02:30:00.12', 'y', 'p,q', 'é€', '😀', x'00ff', REPEAT('z', 40), POINT(1, 2));
  UPDATE t SET d = 0.5, l = NULL; DELETE FROM t;
  INSERT INTO j VALUES (1, JSON_OBJECT('a', JSON_ARRAY(1, 70000, 1e-7, 1.50, NULL, JSON_OBJECT('b', 'c\\n')), 'd', DATE '2024-03-10',
    'n', 12345678901234567890, 'long', REPEAT('x', 60)));
  UPDATE j SET v = JSON_REMOVE(JSON_SET(v, '$.a[1]', 'y', '$."b c"', JSON_ARRAY(2)), '$.d');
  COMMIT`;
const STATEMENTS = `XA START 'x'; INSERT INTO j VALUES (1, '[]'); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x';
  BEGIN; INSERT INTO j VALUES (2, '1'); SAVEPOINT s; INSERT INTO j VALUES (3, '1'); COMMIT;
  TRUNCATE /* é */ t; FLUSH BINARY LOGS; ALTER TABLE child ADD \`k\` decimal(4, 2) FIRST, ADD e enum('a', 'b');
  INSERT INTO child VALUES (1.5, 1, 'b'); CREATE TABLE other (a int); RENAME TABLE other TO another`;

const compression = (on: number): string =>
  mariadb
    ? `SET GLOBAL log_bin_compress = ${on}, GLOBAL log_bin_compress_min_len = 10`
    : `SET binlog_transaction_compression = ${on}`;

/** Damage that a checksum would catch is made to pass it. */
function withChecksum(event: Buffer): Buffer {
  if (event.length < 4 || event[4] === EventType.FormatDescription) return event;
  const copy = Buffer.from(event);
  copy.writeUInt32LE(crc32(copy.subarray(0, -4)), copy.length - 4);
  return copy;
}

test.each([
  { what: "rows", sql: ROWS, compressed: 0, checksum: "CRC32", runs: 1500 },
  { what: "compressed rows", sql: ROWS, compressed: 1, checksum: "NONE", runs: 1000 },
  { what: "statements", sql: STATEMENTS, compressed: 0, checksum: "NONE", runs: 150 },
  { what: "compressed statements", sql: STATEMENTS, compressed: 1, checksum: "CRC32", runs: 50 },
])("damaged $what are decoded or refused with a typed error", async ({ sql, compressed, checksum, runs }) => {
  const database = await server.createDatabase();
  await database.query(`SET GLOBAL binlog_checksum = ${checksum}; ${compression(compressed)}; ${TABLES}`);
  const trial = new Trial(database);
  await trial.copy();
  await database.query(sql);
  const { tables, position: from } = trial;

  await trial.withSession(async (session) => {
    const request = {
      tables,
      present: await session.describe(tables),
      appended: [],
      from: from!,
      until: await session.currentPosition(),
    };
    const dumps = new Map<EventReader, Buffer[]>();
    const { accept } = EventReader.prototype;
    const recorder = vi.spyOn(EventReader.prototype, "accept").mockImplementation(function (
      this: EventReader,
      buffer,
      start,
      end,
    ) {
      dumps.set(this, [...(dumps.get(this) ?? []), Buffer.from(buffer.subarray(start + 1, end))]);
      return accept.call(this, buffer, start, end);
    });
    let rows = 0;
    for await (const event of session.changes(request)) rows += event.kind === "batch" ? event.batch.rowCount : 0;
    expect(rows).toBeGreaterThan(2);
    recorder.mockRestore();
    // With a binlog that is still there, an unreadable event would be reported as a gap rather than thrown.
    vi.spyOn(Positions.prototype, "continuity").mockResolvedValue({ state: "lost", reason: "" });

    const [longest] = [...dumps.values()].sort((a, b) => b.length - a.length);
    const read = (events: Buffer[]) => {
      replay.events = checksum === "NONE" ? events : events.map(withChecksum);
      return session.changes(request);
    };
    const outcomes = await fuzz(longest!, read, { codes: ["MYSQL_BINLOG_DAMAGED", "MYSQL_BINLOG_UNREADABLE"], runs });
    expect(Math.min(outcomes.decoded, outcomes.refused)).toBeGreaterThan(runs / 20);
  });
});
