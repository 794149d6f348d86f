// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the file's variables look like that.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { example, temporaryFolder } from "@rowtide/testkit";
import Ajv from "ajv";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { configurationAt } from "./addresses.ts";
import { YamlFile } from "./document.ts";
import { toYaml } from "./export.ts";
import { readProject } from "./project.ts";
import { fileSchema } from "./schema.ts";
import { escapeVariables, substitute } from "./variables.ts";

const FILE = `# Café
sources:
  shop:
    url: postgres://app:\${PASSWORD}@db:5433/shop
    schemas: [public]
    ssl_mode:
      mode: require
      ca_certificate: |
        one
        two
destinations:
  warehouse: shop.duckdb
connections:
  nightly:
    source: shop
    destination: warehouse
    prefix: é_
    streams:
      - public.orders
      - name: users
        syncMode: incremental_append
        mappers:
          - type: masking
            mapperConfiguration: { targetField: email, keepLast: 2 }
`;
const ENV = { PASSWORD: "hunter2" };

function read(content, env = ENV, ownPaths = false) {
  const { file: _file, ...project } = readProject(new YamlFile("rowtide.yaml", Buffer.from(content)), env, ownPaths);
  return project;
}

function mistakesIn(content, env = ENV) {
  try {
    return read(content, env);
  } catch (error) {
    expect(error.message).not.toContain("hunter2");
    return error.details.mistakes.map(({ line, message }) => `${line}: ${message}`);
  }
}

test("a file becomes the API's requests", () => {
  const [connection] = read(FILE).connections;
  expect(connection.source.configuration).toEqual({
    ...{ sourceType: "postgres", host: "db", port: 5433, database: "shop", username: "app", password: "hunter2" },
    schemas: ["public"],
    ssl_mode: { mode: "require", ca_certificate: "one\ntwo\n" },
  });
  expect(connection.destination.configuration).toEqual({ destinationType: "duckdb", destination_path: "shop.duckdb" });
  const mappers = [{ type: "masking", mapperConfiguration: { targetField: "email", keepLast: 2 } }];
  expect(connection.settings.streams).toEqual([
    { namespace: "public", name: "orders" },
    { name: "users", syncMode: "incremental_append", mappers },
  ]);
});

test.each([
  ["Windows' line ends and a byte order mark", `\ufeff${FILE.replaceAll("\n", "\r\n")}`],
  ["old Mac line ends", FILE.replaceAll("\n", "\r")],
  ["UTF-16", Buffer.from(`\ufeff${FILE.replaceAll("\n", "\r\n")}`, "utf16le")],
  ["big-endian UTF-16 with no mark", Buffer.from(FILE, "utf16le").swap16()],
  ["a comment in a code page", Buffer.concat([Buffer.from("# Café\n", "latin1"), Buffer.from(FILE)])],
  ["document markers and no last line end", `---\n${FILE}...`],
  ["a second start marker with nothing after it", `${FILE}---\n`],
  [
    "other letter case",
    FILE.replace("incremental_append", "Incremental-Append ").replace("source: shop", "source: Shop"),
  ],
  ["anchors", `x-ends: &ends { source: shop }\n${FILE.replace("source: shop", "<<: *ends")}`],
  ["an empty list of views", `${FILE}views: []\n`],
])("it reads the same with %s", (_form, content) => {
  expect(read(content)).toEqual(read(FILE));
});

test.each([
  ["schemas:", "shemas:", "5: Unknown field. Did you mean schemas?"],
  ["url:", "ulr:", "4: Unknown field. Did you mean url?"],
  ["mode: require", "mode: requier", '7: "requier" is not supported. Did you mean require?'],
  ["5433/shop", "5433/shop?sslmod=require", /^4: .*parameter sslmod. Did you mean sslmode\?/],
  ["postgres://", "postgers://", /^4: .* Did you mean postgres\?/],
  ["${PASSWORD}", "${PASWORD}", "4: The variable PASWORD is not set. Did you mean PASSWORD?"],
  ["${PASSWORD}", "${PASSWORD", /^4: Write a variable as/],
  ["destinations:", "destination:", "11: Unknown field. Did you mean destinations?"],
  ["shop.duckdb", "../shop.duckdb", /^12: The path cannot leave the local root/],
  ["source: shop", "source: shpo", "15: This file has no source shpo. Did you mean shop?"],
  ["source: shop", "source: postgres://me:hunter2@db/shop", "15: Put the URL under sources, and give its name here."],
  ["url: ", "url:\u00a0", /^4: .*no-break space/],
  ["    source: shop\n", "", "14: Required."],
  ["prefix: é_", "schedule: continous", '17: "continous" is not supported. Did you mean continuous?'],
  ["syncMode", "sync_mode", "21: Unknown field. Did you mean syncMode?"],
  ["masking", "maskng", '23: "maskng" is not supported. Did you mean masking?'],
  ["keepLast: 2", "keepLast: two", "24: Give a number."],
  ["keepLast", "keeplas", "24: Unknown field. Did you mean keepLast?"],
  [/streams:.*/s, "streams:\n", /^18: List a table/],
  [/$/, "views:\n  totals: { sql: x }\n", /^26: Required/],
  [/$/, "views:\n  totals:\n    sql: x\n    inputs:\n      - shpo.orders\n", /^29: .*Did you mean shop\?/],
  [/$/, "views:\n  totals: { sql: x, inputs: [shop] }\n", /^26: Name a table of the source/],
  [/$/, "views:\n  a: { sql: x, inputs: [b] }\n  b: { sql: x, inputs: [a] }\n", /^27: .*a reads b reads a/],
  ["    prefix", "\tprefix", /^17: .* has a tab/],
  ["prefix: é_", "source: shop", "17: This name is given twice."],
  ["prefix: é_", "prefix: !hunter2", /^17: Tags are not supported/],
  ["prefix: é_", "prefix: *hunter2", /^17: This refers to no earlier anchor/],
  ["prefix: é_", 'prefix: "C:\\hunter2"', /^17: .*backslash/],
  ["[public]", "[${SCHEMA}]", /^5: .*single quotes/],
])("%s as %s is a mistake at its line", (right, wrong, expected) => {
  for (const lineEnd of ["\n", "\r\n"]) {
    const content = FILE.replace(right, () => wrong).replaceAll("\n", lineEnd);
    expect(mistakesIn(content)).toEqual([typeof expected === "string" ? expected : expect.stringMatching(expected)]);
  }
});

test("a value in a code page is refused rather than guessed at, and mistakes come together", () => {
  expect(mistakesIn(Buffer.from(FILE, "latin1"))).toEqual(["17: This is not UTF-8. Save the file as UTF-8."]);
  expect(mistakesIn(FILE.replace("schemas", "shemas").replace("prefix", "prefx"))).toHaveLength(2);
  expect(mistakesIn("")).toEqual([expect.stringMatching(/^1: The file should have/)]);
});

test("what looks like a number stays as it was typed, and a variable can give a number", () => {
  const content =
    "sources:\n  s:\n    sourceType: MySQL\n    host: db\n    port: ${PORT}\n    database: 1e3\n    username: no\n    password: 007";
  expect(read(content, { PORT: "3307\r" }).sources[0].configuration).toEqual({
    ...{ sourceType: "mysql", host: "db", port: 3307 },
    ...{ database: "1e3", username: "no", password: "007" },
  });
});

test("a variable's value stays text, also within a URL", () => {
  const password = fc.oneof(fc.string({ minLength: 1 }), fc.constant("a@b/c?d#e:%41 ${X}\nhost: other"));
  const check = (PASSWORD) =>
    void expect(read(FILE, { PASSWORD }).sources[0].configuration).toMatchObject({ host: "db", password: PASSWORD });
  fc.assert(fc.property(password, check), { seed: 1, numRuns: 50 });
});

test("any text is read as it was exported", () => {
  const pieces = fc.constantFrom(
    "$",
    "{",
    "}",
    "${A}",
    "${SOURCE_NAMESPACE}",
    "null",
    "~",
    "007",
    " ",
    "\n",
    "\r",
    "\t",
    "#",
    ": ",
    "<<",
    "é",
    "'",
    ",",
  );
  const check = (parts) => {
    const text = parts.join("");
    const nested = (inner) => ({ a: { b: { c: inner, d: [{ e: inner }] } } });
    const { value } = new YamlFile("f", Buffer.from(toYaml(nested(escapeVariables(text)))));
    expect(substitute(value, {})).toMatchObject({ value: nested(text), mistakes: [] });
  };
  fc.assert(fc.property(fc.array(pieces, { maxLength: 5 }), check), { seed: 1, numRuns: 500 });
});

test.each([
  ["|\n  SELECT a,\n\n    wrong\n  FROM t", 4],
  [">- # folded\n  SELECT\n  a,\n  wrong FROM t", 4],
  ["SELECT a,\n  wrong\n  FROM t", 2],
  ["'SELECT ''a'', ''b'',\n  wrong,\n  c FROM t'", 2],
])("a place in SQL that is written as %j has its line", (written, line) => {
  const file = new YamlFile("f", Buffer.from(`sql: ${written}\n`.replaceAll("\n", "\r\n")));
  const position = file.value.sql.indexOf("wrong");
  expect(file.invalid([{ path: ["sql"], message: "", position }]).details.mistakes[0].line).toBe(line);
});

test("URLs are read as their databases' clients read them", () => {
  const ca = join(temporaryFolder(), "ca.pem");
  writeFileSync(ca, "PEM");
  const at = (url) => configurationAt(url, "source");
  expect(at(" PostgreSQL://me:p@s#s?@[::1]:6/my%20db ")).toMatchObject({
    host: "::1",
    port: "6",
    database: "my db",
    password: "p@s#s?",
  });
  expect(at("postgres:///db?host=/run/postgresql&user=me&password=a+b&schema=a,b")).toMatchObject({
    ...{ host: "/run/postgresql", username: "me", password: "a+b", schemas: ["a", "b"] },
  });
  expect(at(`jdbc:mysql://me@db/shop?sslMode=VERIFY_CA&ssl-ca=${ca}`).ssl_mode).toEqual({
    mode: "VERIFY_CA",
    ca_certificate: "PEM",
  });
  expect(at("postgres://me@db/shop?connect_timeout=10&application_name=app")).toEqual(at("postgres://me@db/shop"));
  expect(at("postgresql://me:pw@db/shop?sslmode=require&channel_binding=require").ssl_mode).toEqual({
    mode: "require",
    channel_binding: "require",
  });
  expect(() => configurationAt("host=db password=hunter2", "destination")).toThrow("no destination");
  expect(() => at("postgres://me:12/34@db/shop")).toThrow("cannot be read");
  expect(() => configurationAt("shop.duckbd", "destination")).toThrow("no destination");
});

test("the JSON Schema takes the files that Rowtide does, and marks their mistakes", () => {
  const isValid = new Ajv({ strict: false }).compile(JSON.parse(JSON.stringify(fileSchema())));
  const documented = [example("docs/cli.md", "file"), example("docs/cli.md", "views")];
  const installed = "sources:\n  crm: { sourceType: source-crm, token: x }";
  for (const content of [FILE, ...documented, installed, FILE.replace("keepLast: 2", "keepLast: '${N}'")]) {
    expect(isValid(parse(content)), JSON.stringify(isValid.errors)).toBe(true);
  }
  const slips = {
    schemas: "shemas",
    require: "requier",
    syncMode: "sync_mode",
    keepLast: "keeplas",
    "url:": "host:",
    "prefix: é_": "tags: 1",
  };
  for (const [right, wrong] of Object.entries(slips))
    expect(isValid(parse(FILE.replace(right, wrong))), wrong).toBe(false);
});
