import { expect, test } from "vitest";
import { secretsIn } from "./secrets.ts";
import { toSpec } from "./spec.ts";
import { settingsFor } from "./validation.ts";

const { schema } = toSpec({
  connectionSpecification: {
    additionalProperties: false,
    definitions: {
      secret: { type: ["null", "string"], airbyte_secret: true },
      node: {
        type: "object",
        properties: { key: { $ref: "#/definitions/secret" }, next: { $ref: "#/definitions/node" } },
      },
    },
    properties: {
      chain: { allOf: [{ $ref: "#/definitions/node" }] },
      token: { anyOf: [{ $ref: "#/definitions/secret" }, { type: "null" }], order: 1 },
      delimiter: { type: "string", order: 0, description: 'See <a href="https://example.com">this</a>.' },
      since: { type: "string", pattern: "^\\d{4}$", default: "" },
    },
  },
});

test("a spec's references are followed, and its fields put in order", () => {
  expect(Object.keys(schema.properties)).toEqual(["delimiter", "token", "chain", "since"]);
  expect(schema.properties.delimiter.description).toBe("See this (https://example.com).");
  expect(secretsIn(schema, { token: "a", chain: { key: "b", next: { key: "c" } } })).toEqual(["a", "b", "c"]);
});

test("spaces stay where they may be meant, and a default that does not fit is left out", () => {
  const settings = settingsFor(schema);
  expect(settings.parse({ delimiter: "\t", token: " t " })).toEqual({ delimiter: "\t", token: " t " });
  expect(settings.parse({ since: " 2024\n" })).toEqual({ since: "2024" });
  expect(settings.safeParse({ since: "x", tokn: "t" }).error.issues.map(({ message }) => message)).toEqual([
    "Must match ^\\d{4}$",
    expect.stringMatching(/^Unknown field.*token/),
  ]);
});
