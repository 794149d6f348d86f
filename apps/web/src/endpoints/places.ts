import type { Endpoint } from "./roles.ts";

/** The file, folder, database or server of an endpoint. A path setting lies under the local root, which `/local` also names. */
export function placeOf({ configuration }: Endpoint, localRoot: string): string {
  const { host, port, database, destination_path: path, bootstrap_servers: brokers, url } = configuration;
  if (brokers) return String(brokers);
  // The rest of a webhook's address often holds a token.
  if (url) return URL.canParse(String(url)) ? new URL(String(url)).host : "its address";
  // A host that is a path is the folder of a Unix socket, which says little.
  if (host) return String(host).startsWith("/") ? String(database) : `${host}:${port}/${database}`;
  const names = String(path)
    .split(/[/\\]/)
    .filter((name) => name !== "" && name !== ".");
  const isMounted = String(path).startsWith("/") && names[0] === "local";
  return [localRoot, ...names.slice(isMounted ? 1 : 0)].join("/");
}

function shellWord(text: string): string {
  return /^[\w@%:./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

export interface Reading {
  readonly holder: string;
  readonly command?: string;
  readonly advice: string;
}

/** How to look at what a destination holds. */
export function readingOf(destination: Endpoint, localRoot: string): Reading | undefined {
  const place = placeOf(destination, localRoot);
  const name = place.split("/").at(-1);
  const setting = (key: string): string => String(destination.configuration[key]);
  const encoded = (key: string): string => encodeURIComponent(setting(key));
  const option = (name: string, key: string): string => `--${name}=${shellWord(setting(key))}`;
  switch (destination.type) {
    case "local-json":
      return {
        holder: `the folder ${name}`,
        command: `tail ${shellWord(place)}/_airbyte_raw_*.jsonl`,
        advice: "Each stream has a file, on the machine that runs Rowtide. Read them between syncs.",
      };
    case "duckdb":
      return {
        holder: `the DuckDB file ${name}`,
        command: `duckdb -readonly ${shellWord(place)}`,
        advice:
          "Run DuckDB's own client on the machine that runs Rowtide. `SHOW ALL TABLES;` lists the tables. Syncs wait until you close the file.",
      };
    case "postgres":
      return {
        holder: `the PostgreSQL database ${place}`,
        command: `psql ${shellWord(`postgresql://${encoded("username")}@${encoded("host")}:${encoded("port")}/${encoded("database")}`)}`,
        advice: "Each stream has a table. The log of its first copy gives its schema and name.",
      };
    case "mysql":
      return {
        holder: `the MySQL database ${place}`,
        command: `mysql ${option("host", "host")} ${option("port", "port")} ${option("user", "username")} ${option("database", "database")} -p`,
        advice: "Each stream has a table. `SHOW TABLES;` lists them.",
      };
    case "kafka":
      return {
        holder: `Kafka topics on ${place}`,
        command: `kcat -b ${shellWord(place)} -L`,
        advice:
          "This lists the topics. With `-C -t <topic>` in place of `-L` it prints one's messages. Add the broker's TLS and SASL settings with `-X`.",
      };
    case "webhook":
      return {
        holder: `requests to ${place}`,
        advice:
          "Each POST holds a batch of changes, in order. Check its `webhook-signature` header with a Standard Webhooks library, and answer with a 2xx status. A batch may come twice.",
      };
  }
}
