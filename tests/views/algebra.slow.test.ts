import { startPostgres } from "@rowtide/testkit";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { keptViews, printed } from "./kept.ts";
import { statementOn, transactionOf } from "./random-changes.ts";

const TABLES = `
  CREATE TABLE a (id int PRIMARY KEY, k int, s text, n numeric, f float8, j jsonb);
  CREATE TABLE b (id bigint PRIMARY KEY, k int, s varchar(9), n numeric(6,2), span interval);
  CREATE TABLE c (id int, part int, k int, flag boolean, PRIMARY KEY (id, part));
  CREATE TABLE bag (k int, doc json, list int[]);
  ALTER TABLE bag REPLICA IDENTITY FULL`;

const VALUES = {
  id: [1, 2, 3, 4, 5, 6],
  part: [1, 2],
  k: ["NULL", 0, 1, 2, 3],
  s: ["NULL", "''", "'x'", "'X'", "'é''1'"],
  f: ["NULL", 0.5, -2.25, 1024, "'NaN'", "'Infinity'", "'-Infinity'", 0],
  j: ["NULL", `'{"k": 1, "t": "x"}'`, `'{"k": 2}'`, "'[]'"],
  span: ["NULL", "'1 day'", "'-90 minutes'", "'1 month'"],
  flag: ["NULL", true, false],
  doc: ["NULL", `'{"a":1}'`, `'{"a": 1}'`],
  list: ["NULL", "'{}'", "'{1,NULL}'"],
};
const COLUMNS = {
  a: { ...pick("id", "k", "s", "f", "j"), n: ["NULL", 1, "2.50", "-0.125", "'NaN'", "'Infinity'", 3] },
  b: { ...pick("id", "k", "s", "span"), n: ["NULL", 1, 2.5, -7.01] },
  c: pick("id", "part", "k", "flag"),
  bag: pick("k", "doc", "list"),
};

function pick(...names) {
  return Object.fromEntries(names.map((name) => [name, VALUES[name]]));
}

/** Each with the key that is inferred. A `?` marks one that may be null. */
const SHAPES = [
  ["SELECT * FROM a", "id"],
  ["SELECT id, -k AS m, (k + 1) * 2 - (k - 1) AS e, upper(s) || '!' AS u FROM public.a WHERE k > 0 OR s IS NULL", "id"],
  ["SELECT id, j->>'t' AS t, (j->'k')::int AS jk, j @> '{\"k\": 1}' AS has, j['k'] AS sub FROM a WHERE j ? 'k'", "id"],
  [
    `SELECT id, CASE k WHEN 1 THEN 'one' WHEN -1 THEN '$1' END AS word, coalesce(s, 'none') AS s, nullif(k, 0) AS k,
      k IN (1, 2) AS small, k BETWEEN 1 AND 2 AS mid, s ILIKE 'x%' AS ex, NOT (k IS DISTINCT FROM 1) IS TRUE AS one,
      substring(s FROM 1 FOR 1) AS first, trim(BOTH 'x' FROM s) AS trimmed, greatest(k, 2) AS most, E'a\\\\b' AS slash,
      extract(year FROM date '2020-02-03' + k) AS year, (timestamp '2020-01-01' + k * interval '1 hour') AT TIME ZONE 'Asia/Tokyo' AS at,
      (ARRAY[k, id])[1:1] AS head, s COLLATE "C" < 'a' AS low, n::numeric::text::varchar(2) AS cut, -1.5::float4 AS short,
      make_interval(days => k)::text AS days, s SIMILAR TO '(x|X)' AS alike, (k, id) > (1, 2) AS later, s LIKE 'a|_' ESCAPE '|' AS escaped
     FROM a`,
    "id",
  ],
  ["SELECT k, s FROM a", ""],
  ["SELECT * FROM bag", ""],
  ["SELECT a.id, b.s, a.k * b.n AS worth FROM a JOIN b ON b.id = a.k", "id"],
  ["SELECT a.id, b.id AS other, a.s FROM a JOIN b USING (k)", "id,other"],
  ["SELECT a.id, b.id AS other FROM a JOIN b ON a.s = b.s AND a.k = b.k", "id,other"],
  ["SELECT a.id, b.id AS other FROM a JOIN b ON a.k < b.k", "id,other"],
  ["SELECT a.id, b.s FROM a JOIN b ON (a.j->>'k')::int = b.id", "id"],
  ["SELECT a.id, c.id AS c_id, part FROM a, b, c WHERE c.k = b.id AND c.id = a.k AND b.s <> ''", "id,part"],
  ["SELECT a.id, part FROM a CROSS JOIN c", ""],
  ["SELECT a.id, b.s, b.id IS NULL AS lonely FROM a LEFT JOIN b ON b.id = a.k", "id"],
  ["SELECT a.id, b.id AS other, b.n FROM a LEFT JOIN b ON b.k = a.k AND b.n > 0 AND a.s <> ''", "id,other?"],
  ["SELECT a.id FROM a LEFT JOIN b ON b.k = a.k WHERE b.id IS NULL", ""],
  ["SELECT a.id, b.id AS other, c.flag FROM a LEFT JOIN b ON b.k = a.k LEFT JOIN c ON c.id = coalesce(b.id, 1)", ""],
  ["SELECT a.id, b.s, c.part FROM a LEFT JOIN (b JOIN c ON c.k = b.k) ON b.id = a.k", ""],
  ["SELECT a.id, b.s, c.part FROM a LEFT JOIN (b LEFT JOIN c ON c.k = b.k) ON b.id = a.k AND c.flag IS NULL", ""],
  ["SELECT id, a.s, b.n FROM a RIGHT JOIN b USING (id)", "id"],
  ["SELECT x.id, y.s, z.s AS above FROM a x JOIN a y ON y.id = x.k LEFT JOIN a z ON z.id = y.k", "id"],
  ["SELECT bag.doc, bag.list, a.s FROM bag LEFT JOIN a ON a.k = bag.k", ""],
  ["SELECT x.k, y.list FROM bag x LEFT JOIN bag y ON y.k = x.k + 1", ""],
  ["SELECT k, count(*), count(s) AS named, sum(id), avg(id), min(s), max(s) FROM a GROUP BY k", "k?"],
  ["SELECT k, sum(n), avg(n), min(n), max(n), sum(f) AS fs, avg(f) AS fa, max(f) AS fm FROM a GROUP BY 1", "k?"],
  ["SELECT s, k, sum(n), avg(n), sum(span) AS spans, avg(span) AS mean, sum(id) AS ids FROM b GROUP BY s, k", "s,k?"],
  ["SELECT k % 2 AS odd, count(*) + 1 AS more FROM a GROUP BY odd HAVING count(*) > 1 AND max(id) < 6", "odd?"],
  ["SELECT count(*), sum(k), min(k), avg(f::real) FROM a WHERE s <> ''", ""],
  ["SELECT 'all' AS label FROM a HAVING count(*) > 2", ""],
  ["SELECT k, bool_and(flag), bool_or(flag), count(*) FILTER (WHERE flag) FROM c GROUP BY k ORDER BY 1", "k?"],
  ["SELECT k, count(*), count(DISTINCT s) AS names, sum(DISTINCT id % 3), max(id) FROM a GROUP BY k", "k?"],
  ["SELECT count(DISTINCT k), avg(DISTINCT k) FROM c", ""],
  ["SELECT list, count(*) FROM bag GROUP BY list", "list?"],
  ["SELECT b.id, b.s, count(a.id), sum(a.n * b.n), min(a.s) FROM b LEFT JOIN a ON a.k = b.id GROUP BY b.id", "id"],
  ["SELECT DISTINCT k, s FROM a", "k,s?"],
  ["SELECT DISTINCT count(*) FROM c GROUP BY k", "count?"],
  ["SELECT k, s FROM a UNION ALL SELECT k, s FROM b UNION ALL SELECT id, NULL FROM c", ""],
  ["SELECT 'a' AS side, id, n FROM a UNION ALL SELECT 'b', id, n FROM b", "side,id"],
  ["SELECT k FROM a UNION SELECT k FROM bag", "k?"],
  ["SELECT k, sum(id) FROM (SELECT k, id FROM a UNION ALL SELECT k, id FROM b) both_ GROUP BY k", "k?"],
  ["SELECT a.id, g.total FROM a LEFT JOIN (SELECT k, sum(n) FROM b GROUP BY k) g (k, total) ON g.k = a.k", "id"],
  ["WITH g AS (SELECT k, max(id) AS last FROM a GROUP BY k) SELECT g.k, h.last FROM g JOIN g h ON h.k = g.k + 1", "k?"],
  ["SELECT a.id, a.id::numeric / t.count AS share FROM a, (SELECT count(*) FROM a) t WHERE t.count > 0", "id"],
  ["SELECT v6.s, sum(worth) FROM v6 JOIN a ON a.id = v6.id GROUP BY v6.s", "s?"],
  ["SELECT x.k, x.count, y.sum FROM v23 x LEFT JOIN v43 y ON y.s = x.min", "k?"],
  ["SELECT count(*), k FROM v4 GROUP BY k", "k?"],
  ["SELECT public.a.id, k AS found, s AS unused, n AS d2, f AS d4 FROM public.a", "id"],
  ["SELECT x.id, x.found, y.unused, y.d2, y.d4 FROM v46 x JOIN v46 y ON y.id = x.found", "id"],
];

const change = statementOn(COLUMNS, (name) => ["id", "k"].includes(name));

const server = await startPostgres();
afterAll(() => server.stop());

test("every shape of query stays equal to itself run afresh, by steps alone", async () => {
  const [source, kept] = [await server.createDatabase(), await keptViews(server)];
  await source.query(TABLES);
  const rounds = fc.sample(fc.array(change, { minLength: 1, maxLength: 14, size: "max" }), {
    seed: Number(process.env.ROWTIDE_VIEWS_SEED ?? 7),
    numRuns: Number(process.env.ROWTIDE_VIEWS_ROUNDS ?? 40),
  });
  const apply = (statements) => source.query(transactionOf(statements));
  const feed = await kept.feed(source);
  await apply(rounds.splice(0, 4).flat());
  await feed.sync();

  const keys = [];
  for (const [place, [sql]] of SHAPES.entries()) {
    await source.query(`CREATE VIEW v${place} AS ${sql}`);
    const { state, fault, shape } = await kept.views.keep(kept.define(`v${place}`, sql));
    expect({ sql, state, fault }).toEqual({ sql, state: "live", fault: null });
    keys.push([sql, shape.key.join() + (shape.keyMayBeNull ? "?" : "")]);
  }
  const everything = (schema) =>
    SHAPES.map((_, place) => `SELECT 'v${place}', whole::text FROM ${schema}.v${place} whole`).join(" UNION ALL ");
  for (const round of [[], ...rounds]) {
    if (round.length > 0) await apply(round);
    await feed.sync();
    expect((await kept.views.statuses()).filter(({ state }) => state !== "live")).toEqual([]);
    expect(await printed(kept.database, everything("views")), round.join(";\n")).toEqual(
      await printed(source, everything("public")),
    );
  }
  expect(keys).toEqual(SHAPES);
});
