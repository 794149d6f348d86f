import { startPostgres } from "@rowtide/testkit";
import { afterAll, describe, expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { APPEND, connect, MIRROR, pick, sorted } from "../pipeline.ts";
import { newAirbyteSource, record, records, state, status, stream, streamState } from "./places.ts";

const postgres = await startPostgres();
afterAll(() => postgres.stop());

const TWO = [stream("a", { id: "integer" }, { is_resumable: true }), stream("b", { id: "integer" })];
const CRASH = { exit: 1 };
const both = (syncMode) => TWO.map(({ name }) => ({ name, syncMode }));

async function setUp(streams, chosen?, type = "postgres", settings = {}) {
  const { source, script, calls } = await newAirbyteSource("scripted", { streams });
  const place = await newDestination(type, postgres, settings);
  const connection = await connect(source, place, chosen);
  return {
    place,
    connection,
    sync(read, job = {}) {
      script({ read });
      return connection.sync(job);
    },
    script,
    reads: () => calls("read"),
    given: () => calls("read").at(-1).state,
    ids: async (name) => sorted(await place.rows(name), "id").flat(),
  };
}

describe("state", () => {
  test.each(["postgres", "duckdb", "local-json"])(
    "is stored with exactly the records before it, in %s",
    async (type) => {
      const { sync, ids, given, reads } = await setUp(TWO, both(APPEND), type);
      const exact = '{"n": 12345678901234567890.10}';
      const read = [
        ...records("a", 1),
        ...records("b", 1),
        state("b", { n: 1 }),
        ...records("b", 2),
        ...records("a", 2),
      ];
      await expect(sync([...read, state("a", exact), ...records("a", 3), CRASH])).rejects.toThrow("exit code 1");
      expect([await ids("a"), await ids("b"), given()]).toEqual([[1, 2], [1], undefined]);
      expect(await sync([...records("a", 3), ...records("b", 2)])).toBe(2);
      expect(given()).toBe(
        `[{"type":"STREAM","stream":${streamState("a", exact)}},{"type":"STREAM","stream":${streamState("b", { n: 1 })}}]`,
      );
      expect([await ids("a"), await ids("b"), reads().length]).toEqual([[1, 2, 3], [1, 2], 2]);
    },
  );

  test("is not stored while more rows than can be held back have no state yet", async () => {
    const { sync, place, given } = await setUp(
      [stream("a", { id: "integer", text: "string" }), TWO[1]],
      both(APPEND),
      "local-json",
    );
    const many = { repeat: [400, record("a", `{"id":$n,"text":"${"x".repeat(100_000)}"}`)] };
    await expect(sync([many, ...records("b", 1), state("b", {}), CRASH])).rejects.toThrow("exit code 1");
    await sync([many, state("a", {})]);
    expect([given(), place.lines("a").length]).toEqual([undefined, 400]);
  });

  test("that is global keeps its shared part when one stream is refreshed, and moves for all", async () => {
    const { sync, given, reads, ids } = await setUp(TWO);
    const global = (...names) =>
      `{"type":"GLOBAL","global":{"shared_state":{"lsn":9007199254740993},"stream_states":[${names.map((name) => streamState(name, {}))}]}}`;
    const end = `{"type":"STATE","state":${global("a", "b")}}`;
    await sync([...records("a", 1, 2), ...records("b", 1), end]);
    await sync([...records("a", 2), ...records("b", 2), end], {
      type: "refresh",
      only: [{ namespace: "", name: "a" }],
    });
    expect([given(), reads()[1].catalog.streams.length]).toEqual([`[${global("b")}]`, 2]);
    expect([await ids("a"), await ids("b")]).toEqual([[2], [1, 2]]);
    await sync([], { type: "clear" });
    await sync([end]);
    expect([given(), await ids("b")]).toEqual([undefined, []]);
  });

  test("that is legacy comes back as it is, less a stream that starts again", async () => {
    const { sync, given } = await setUp(TWO, both(APPEND), "local-json");
    const legacy = (data) => [`{"type":"STATE","state":{"data":${data}}}`];
    const refreshA = { type: "refresh", only: [{ namespace: "", name: "a" }] };
    await sync(legacy('{"a":1.0,"b":2.50}'));
    await sync([]);
    expect(given()).toBe('{"a":1.0,"b":2.50}');
    await sync(legacy('{"opaque":1}'), refreshA);
    expect(given()).toBe('{"b":2.50}');
    await expect(sync([], refreshA)).rejects.toMatchObject({ code: "STATE_IS_SHARED" });
    await sync([], { type: "refresh" });
    expect(given()).toBeUndefined();
  });

  test("that is global still lists a stream that has no state of its own", async () => {
    const { sync, given } = await setUp(TWO, both(APPEND), "local-json");
    const global = `{"type":"GLOBAL","global":{"shared_state":{"lsn":1},"stream_states":[{"stream_descriptor":{"name":"a"}}]}}`;
    await sync([`{"type":"STATE","state":${global}}`]);
    await sync([]);
    expect(given()).toBe(`[${global}]`);
  });

  test("that is global and lists no stream is not given to a mirror that starts again", async () => {
    const { sync, given } = await setUp(TWO);
    await sync(['{"type":"STATE","state":{"type":"GLOBAL","global":{"shared_state":{"lsn":1}}}}']);
    await sync([], { type: "refresh", only: [{ namespace: "", name: "a" }] });
    expect(given()).toBeUndefined();
  });

  test.each([
    ['{"since":5}', MIRROR, undefined],
    ['{"bookmarks":{"a":5}}', APPEND, '{"bookmarks":{"a":5}}'],
  ])("that is legacy, as %s, does not make a new stream miss rows", async (data, syncMode, expected) => {
    const { sync, given, connection } = await setUp(TWO, [{ name: "a", syncMode }]);
    await sync([`{"type":"STATE","state":{"data":${data}}}`]);
    await connection.choose(both(syncMode));
    await sync([]);
    expect(given()).toBe(expected);
  });

  test("that is shared is not given up while a mirror of changes would miss deletes", async () => {
    const { sync } = await setUp([TWO[0], stream("b", { id: "integer", _ab_cdc_deleted_at: "string" })]);
    await sync(['{"type":"STATE","state":{"data":{"lsn":1}}}']);
    await expect(sync([], { type: "refresh", only: [{ namespace: "", name: "a" }] })).rejects.toMatchObject({
      code: "STATE_IS_SHARED",
    });
  });

  test("resumes a full refresh within its job only, and the old rows stay until it is whole", async () => {
    const { sync, given, ids } = await setUp(TWO, both("full_refresh_overwrite"));
    await sync([...records("a", 9), ...records("b", 9), state("a", { page: "last" })]);
    const broken = [
      ...records("a", 1),
      ...records("b", 1),
      state("a", { page: 2 }),
      state("b", {}),
      ...records("a", 2),
      CRASH,
    ];
    await expect(sync(broken, { id: "job" })).rejects.toThrow("exit code 1");
    expect([given(), await ids("a"), await ids("b")]).toEqual([undefined, [9], [9]]);
    const resumed = {};
    const onProgress = ({ name, resumedRows }) => (resumed[name] ??= resumedRows);
    await sync([...records("a", 2), ...records("b", 1)], { id: "job", onProgress });
    expect(resumed).toEqual({ a: 1, b: 0 });
    expect(given()).toBe(`[{"type":"STREAM","stream":${streamState("a", { page: 2 })}}]`);
    expect([await ids("a"), await ids("b")]).toEqual([[1, 2], [1]]);
    await expect(sync(broken)).rejects.toThrow("exit code 1");
    await expect(sync([...records("b", 7), status("b", "COMPLETE"), CRASH])).rejects.toThrow("exit code 1");
    expect([given(), await ids("a"), await ids("b")]).toEqual([undefined, [1, 2], [7]]);
  });
});

describe("records", () => {
  test("keep every digit, and what does not fit its type is noted", async () => {
    const moment = { type: "string", format: "date-time" };
    const fields = {
      id: "integer",
      n: "number",
      at: moment,
      day: { ...moment, format: "date" },
      ok: "boolean",
      text: "string",
      deep: "object",
    };
    const { sync, place, connection } = await setUp([stream("a", fields)]);
    await sync([
      record(
        "a",
        '{"id":9007199254740993,"n":0.12345678901234567890123,"at":"2024-03-10T00:30:00.120+02:00","day":"2024-02-29","ok":true,"text":"é\\n\\"\\ud83d\\ude00","deep":{"n":[12345678901234567890,NaN]}}',
      ),
      '{ "record": {"data": {"text": 1.50, "n": -1.5e-3, "id": "2", "ok": "false"}, "stream": "a"}, "type": "RECORD" }\r',
      record("a", '{"id":3.0,"n":"many","day":"2023-02-29","at":"2024-01-01 00:00:00.123456789","extra":{"n":1.10}}'),
    ]);
    await place.query("SET TimeZone = 'UTC'");
    const rows = await place.query(
      "SELECT id::text, n::text, (at AT TIME ZONE 'UTC')::text AS at, day::text, ok, text, deep::text, _airbyte_meta AS meta FROM a ORDER BY a.id",
    );
    expect(pick(rows, "id", "n", "at", "day", "ok", "text", "deep")).toEqual([
      ["2", "-0.0015", null, null, false, "1.50", null],
      ["3", null, "2024-01-01 00:00:00.123456", null, null, null, null],
      [
        "9007199254740993",
        "0.12345678901234567890123",
        "2024-03-09 22:30:00.12",
        "2024-02-29",
        true,
        'é\n"😀',
        expect.stringMatching(/\[12345678901234567890, ?"NaN"]/),
      ],
    ]);
    expect(sorted(rows[1].meta.changes, "field", "reason", "original")).toEqual([
      ["at", "FINER_THAN_MICROSECONDS", "2024-01-01 00:00:00.123456789"],
      ["day", "NOT_OF_DECLARED_TYPE", "2023-02-29"],
      ["extra", "UNDECLARED_FIELD", '{"n":1.10}'],
      ["n", "NOT_OF_DECLARED_TYPE", "many"],
    ]);
    expect(connection.logs.join()).toContain("a field extra that the stream has no column for");
    await expect(sync([record("a", { id: "one" })])).rejects.toMatchObject({ code: "KEY_NOT_STORABLE" });
  });

  test("keep any number in JSONL, also where an integer is declared and the key is a bare name", async () => {
    const streams = [stream("a", { id: "integer", n: "integer" }, { source_defined_primary_key: ["id"] })];
    const { sync, place } = await setUp(streams, undefined, "local-json");
    const data = '{"id":-123456789012345678901234567890,"n":1.50}';
    await sync([record("a", data)]);
    expect(place.lines("a")).toEqual([expect.stringContaining(`"_airbyte_data":${data}}`)]);
  });

  test.each(["postgres", "duckdb"])("fill a mirror in %s by a key that is nested, chosen or null", async (type) => {
    const nested = stream("a", { owner: "object", v: "integer" }, { source_defined_primary_key: [["owner", "id"]] });
    const open = stream(
      "b",
      { k: "string", v: "integer" },
      { source_defined_primary_key: [], source_defined_cursor: false },
    );
    const chosen = [{ name: "a" }, { name: "b", cursorField: "V ", primaryKey: ["k"] }];
    const { sync, place, reads } = await setUp([nested, open], chosen, type);
    const rows = (v) => [
      record("a", { owner: { id: "x" }, v }),
      record("b", { k: null, v }),
      record("b", { k: "", v }),
    ];
    await sync([...rows(1), ...rows(2)]);
    await sync(rows(3));
    expect(pick(await place.rows("a"), "owner.id", "v")).toEqual([["x", 3]]);
    expect(sorted(await place.rows("b"), "k", "v")).toEqual([
      ["", 3],
      [null, 3],
    ]);
    expect(reads()[0].catalog.streams[1]).toMatchObject({
      sync_mode: "incremental",
      cursor_field: ["v"],
      primary_key: [["k"]],
    });
  });

  test("that are changes delete, mark or version their rows", async () => {
    const streams = [
      stream("a", { id: "integer", v: "string", _ab_cdc_deleted_at: "string", _ab_cdc_updated_at: "string" }),
    ];
    const at = (day) => `2024-01-0${day}T00:00:00Z`;
    const landed = async (syncMode, settings?) => {
      const { sync, place } = await setUp(streams, [{ name: "a", syncMode }], "postgres", settings);
      await sync(
        [1, 2].map((id) => record("a", { id, v: "old", _ab_cdc_updated_at: at(1), _ab_cdc_deleted_at: null })),
      );
      await sync([
        record("a", { id: 1, _ab_cdc_deleted_at: at(2) }),
        record("a", { id: 2, v: "new", _ab_cdc_updated_at: at(3) }),
      ]);
      const day = (time) => (time ? new Date(time).getUTCDate() : null);
      return (await place.rows("a"))
        .map((row) => [row.id, row.v, day(row._ab_valid_to ?? row._ab_cdc_deleted_at)])
        .sort();
    };
    expect(await landed(MIRROR)).toEqual([[2, "new", null]]);
    expect(await landed(MIRROR, { cdc_deletion_mode: "Soft delete" })).toEqual([
      [1, "old", 2],
      [2, "new", null],
    ]);
    expect(await landed("incremental_history")).toEqual([
      [1, "old", 2],
      [2, "new", null],
      [2, "old", 3],
    ]);
  });

  test("pass through mappers, which no note gets around, and a stream with no fields is kept whole", async () => {
    const mappers = [
      { type: "hashing", mapperConfiguration: { targetField: "mail", method: "SHA-256", fieldNameSuffix: "" } },
    ];
    const streams = [
      stream("a", { id: "integer", mail: "integer", other: "string" }),
      stream("b", {}, { source_defined_primary_key: [] }),
    ];
    const chosen = [{ name: "a", selectedFields: ["id", "mail"], mappers }, { name: "b" }];
    const { sync, place, reads, connection } = await setUp(streams, chosen, "local-json");
    connection.settings.hashKey = "key";
    await sync([
      record("a", { id: 1, mail: 5 }),
      record("a", { id: 2, mail: "private", other: "private", more: "private" }),
      record("b", '{"n":1.10}'),
    ]);
    expect((await place.rows("a"))[0].mail).toMatch(/^[\da-f]{64}$/);
    expect(place.lines("a").join()).not.toContain("private");
    expect(place.lines("b")[0]).toContain('"data":{"n":1.10}');
    expect(Object.keys(reads()[0].catalog.streams[0].stream.json_schema.properties)).toEqual(["id", "mail"]);
  });

  test("of a mirror are read again when the catalog gains a field", async () => {
    const { sync, script, place, given } = await setUp([TWO[1]]);
    await sync([...records("b", 1, 2), state("b", {})]);
    script({ streams: [stream("b", { id: "integer", v: "string" })] });
    await sync([record("b", { id: 1, v: "x" }), record("b", { __faros_heartbeat: true })]);
    expect([given(), pick(await place.rows("b"), "id", "v")]).toEqual([undefined, [[1, "x"]]]);
  });
});

test("refuses what a stream does not offer", async () => {
  const plain = stream("a", { id: "integer" }, { supported_sync_modes: ["full_refresh"] });
  const { connection } = await setUp([plain, { ...TWO[1], source_defined_cursor: false }], [], "duckdb");
  expect(pick(connection.settings.streams, "syncMode").flat()).toEqual([
    "full_refresh_overwrite",
    "full_refresh_overwrite",
  ]);
  await expect(connection.choose([{ name: "a", syncMode: APPEND }])).rejects.toMatchObject({
    code: "MODE_NOT_SUPPORTED",
  });
  await expect(connection.choose([{ name: "b", syncMode: APPEND }])).rejects.toMatchObject({ code: "CURSOR_REQUIRED" });
  await expect(connection.verify()).rejects.toMatchObject({ code: "VERIFY_NOT_POSSIBLE" });
});
