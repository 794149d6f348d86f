// An Airbyte-protocol source whose spec has each shape that real connectors use.
import { readFileSync, writeFileSync } from "node:fs";

const secret = (title) => ({ type: "string", title, airbyte_secret: true });
const object = (title, required, properties) => ({ type: "object", title, required, properties });

const SPEC = object("Helpdesk", ["subdomain", "credentials"], {
  page_size: { type: "integer", title: "Page size", enum: [50, 100], default: 100, order: 2 },
  subdomain: {
    type: "string",
    title: "Subdomain",
    description: 'See <a href="https://example.com/docs">the <b>guide</b></a>.<img src="https://example.com/x.png">',
    examples: ["acme"],
    order: 0,
  },
  credentials: {
    type: "object",
    title: "Authentication",
    description: "How to sign in.",
    order: 1,
    oneOf: [
      object("API token", ["kind", "token"], { kind: { type: "string", const: "token" }, token: secret("Token") }),
      object("Key pair", ["kind", "private_key"], {
        kind: { type: "string", enum: ["key"] },
        private_key: { ...secret("Private key"), multiline: true },
      }),
    ],
  },
  tags: { type: "array", title: "Tags", items: { type: "string" }, order: 3 },
  statuses: { type: "array", title: "Statuses", items: { type: "string", enum: ["open", "solved"] }, order: 4 },
  archived: { type: ["boolean", "null"], title: "Include archived", default: false, order: 5 },
  brands: {
    type: "array",
    title: "Brands",
    description: "Each has a key of its own.",
    items: object("Brand", ["id", "key"], { id: { type: "integer", title: "Brand id" }, key: secret("Brand key") }),
  },
  proxy: object("Proxy", ["address"], { address: { type: "string", title: "Proxy address" } }),
  internal: { type: "string", title: "Internal", default: "kept", airbyte_hidden: true },
});

const stream = (name, more) => ({
  name,
  json_schema: { type: "object", properties: { id: { type: "integer" }, updated_at: { type: "string" } } },
  supported_sync_modes: ["full_refresh", "incremental"],
  ...more,
});
const STREAMS = [
  stream("tickets", {
    source_defined_cursor: true,
    default_cursor_field: ["updated_at"],
    source_defined_primary_key: [["id"]],
  }),
  stream("comments", { source_defined_cursor: true }),
  stream("agents"),
  stream("macros", { supported_sync_modes: ["full_refresh"] }),
];

const [notebook, command] = process.argv.slice(2);
const given = (flag) => JSON.parse(readFileSync(process.argv[process.argv.indexOf(flag) + 1], "utf8"));
const say = (message) => console.log(JSON.stringify(message));

if (command === "spec") say({ type: "SPEC", spec: { connectionSpecification: SPEC } });
if (command === "discover") say({ type: "CATALOG", catalog: { streams: STREAMS } });
if (command === "check") {
  const config = given("--config");
  writeFileSync(notebook, JSON.stringify(config));
  const status = config.subdomain === "acme" ? "SUCCEEDED" : "FAILED";
  say({ type: "CONNECTION_STATUS", connectionStatus: { status, message: `No helpdesk at ${config.subdomain}` } });
}
if (command === "read") {
  for (const { name } of given("--catalog").streams.map((configured) => configured.stream)) {
    for (const updated_at of ["2026-01-01", "2026-01-02"]) {
      say({ type: "RECORD", record: { stream: name, data: { id: 1, updated_at }, emitted_at: Date.now() } });
    }
    say({ type: "STATE", state: { type: "STREAM", stream: { stream_descriptor: { name }, stream_state: {} } } });
  }
}
