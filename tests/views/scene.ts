import fc from "fast-check";
import { statementOn, transactionOf } from "./random-changes.ts";

/** `regions` is read through a source of its own, so that two feeds commit side by side. `visits` has no key. */
export const TABLES = `
  CREATE TABLE people (id int PRIMARY KEY, region text, boss int, profile jsonb);
  CREATE TABLE sales (id int PRIMARY KEY, person int, amount numeric(8,2), units int);
  CREATE TABLE regions (id int PRIMARY KEY, region text, tax int);
  CREATE TABLE visits (person int, page text);
  ALTER TABLE visits REPLICA IDENTITY FULL`;

const IDS = [1, 2, 3, 4, 5, 6, 7, 8];
const [REFERENCES, NAMES] = [
  ["NULL", 1, 2, 3, 4],
  ["NULL", "''", "'north'", "'North'", "'süd'"],
];
export const VALUES = {
  people: {
    id: IDS,
    region: NAMES,
    boss: REFERENCES,
    profile: ["NULL", `'{"tier": "gold", "age": 30}'`, `'{"age": 7}'`],
  },
  sales: { id: IDS, person: REFERENCES, amount: ["NULL", 0, 9.99, -2.5, 1000], units: ["NULL", 0, 1, 5] },
  regions: { id: IDS, region: NAMES, tax: ["NULL", 7, 19] },
  visits: { person: REFERENCES, page: NAMES },
};

/**
 * Each view's SQL, and what edits turn it into: other rows, other columns or another key. Those with a `topic` always
 * have a key, and go to Kafka too.
 */
export const VIEWS = {
  expressions: {
    topic: true,
    forms: [
      "SELECT id, upper(region) AS place, profile->>'tier' AS tier, (profile->'age')::int + 1 AS age FROM people WHERE id <> 3",
      "SELECT id, upper(region) AS place, profile->>'tier' AS tier, (profile->'age')::int * 2 AS age FROM people WHERE profile ? 'age'",
      "SELECT id, region AS place, profile->>'age' AS age, boss FROM people",
    ],
  },
  joined: {
    topic: true,
    forms: [
      "SELECT s.id, p.region, s.units * s.amount AS worth FROM sales s JOIN people p ON p.id = s.person",
      "SELECT s.id, p.region, s.units * s.amount AS worth FROM sales s LEFT JOIN people p ON p.id = s.person",
    ],
  },
  outer_joined: {
    topic: true,
    forms: [
      "SELECT p.id, r.id AS region_id, r.tax FROM people p JOIN regions r ON r.region = p.region",
      "SELECT p.id, r.id AS region_id, r.tax FROM people p LEFT JOIN regions r ON r.region = p.region",
    ],
  },
  self_joined: {
    forms: [
      "SELECT p.id, b.region, top.id AS top FROM people p JOIN people b ON b.id = p.boss LEFT JOIN people top ON top.id = b.boss",
      "SELECT p.region, b.boss FROM people p LEFT JOIN people b ON b.region = p.region",
    ],
  },
  grouped: {
    topic: true,
    forms: [
      "SELECT person, count(*), count(units) AS counted, sum(amount), avg(units), min(amount), max(units) FROM sales GROUP BY person",
      "SELECT person, units, count(*), sum(amount), max(id) AS last FROM sales GROUP BY person, units",
      "SELECT units, sum(amount), min(amount) FROM sales GROUP BY units HAVING count(*) > 1",
    ],
  },
  grouped_join: {
    topic: true,
    forms: [
      "SELECT p.region, sum(s.amount * r.tax) AS taxed FROM people p JOIN sales s ON s.person = p.id LEFT JOIN regions r ON r.id = p.boss GROUP BY p.region",
      "SELECT p.region, sum(s.amount) AS taxed FROM people p LEFT JOIN sales s ON s.person = p.id GROUP BY p.region HAVING count(s.id) <> 2",
    ],
  },
  totals: {
    forms: [
      "SELECT count(*), sum(amount), max(amount) FROM sales",
      "SELECT count(*), avg(amount) FROM sales WHERE units > 0",
    ],
  },
  distinct_rows: {
    topic: true,
    forms: ["SELECT DISTINCT person, page FROM visits", "SELECT DISTINCT page FROM visits"],
  },
  united: {
    forms: [
      "SELECT person, page FROM visits UNION ALL SELECT id, region FROM people",
      "SELECT person, page, 1 AS side FROM visits UNION ALL SELECT tax, region, 2 FROM regions",
    ],
  },
  over_views: {
    topic: true,
    forms: [
      "SELECT j.region, sum(j.worth), max(g.taxed) FROM joined j LEFT JOIN grouped_join g ON g.region = j.region GROUP BY j.region",
      "SELECT page AS region, count(*) FROM united GROUP BY page",
    ],
  },
};

const statement = statementOn(VALUES, (_name, place) => place < 2);
export const transaction = fc.array(statement, { minLength: 1, maxLength: 4 }).map(transactionOf);
