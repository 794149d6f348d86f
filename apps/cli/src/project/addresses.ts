import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { extname } from "node:path";
import { unescape as percentDecoded } from "node:querystring";
import { didYouMean, errorCode } from "@rowtide/core";
import { Misuse } from "../terminal/exit-codes.ts";

export type Role = "source" | "destination";
export type Configuration = Record<string, unknown>;

/** Unlike a URL parser, this lets a password hold `@`, `?` and `#` as they are. */
const SERVER_URL =
  /^[^/]*\/\/(?:([^:/]*)(?::([^/]*))?@)?(?:\[([^\]]*)\]|([^:/?#]*))(?::(\d+))?(?:\/([^/?#]*)\/?)?(?:\?(.*))?$/;
const SCHEME = /^(?:jdbc:)?([a-z][a-z\d]*)(?:\+\w+)?:\/\//i;
const DATABASES: Readonly<Record<string, string>> = {
  postgres: "postgres",
  postgresql: "postgres",
  mysql: "mysql",
  mariadb: "mysql",
  db2: "db2",
};

/** The setting that each of a URL's parameters stands for. */
const SHARED = { user: "username", password: "password", host: "host", port: "port" };
const PARAMETERS: Readonly<Record<string, Readonly<Record<string, string>>>> = {
  postgres: {
    ...SHARED,
    dbname: "database",
    schema: "schema",
    sslmode: "mode",
    sslrootcert: "ca_certificate",
    sslcert: "client_certificate",
    sslkey: "client_key",
    sslpassword: "client_key_password",
    channel_binding: "channel_binding",
  },
  mysql: {
    ...SHARED,
    "ssl-mode": "mode",
    "ssl-ca": "ca_certificate",
    "ssl-cert": "client_certificate",
    "ssl-key": "client_key",
  },
  db2: { ...SHARED, schema: "schema", "ssl-mode": "mode", "ssl-ca": "ca_certificate" },
};
/** What the URLs of providers and frameworks carry for other clients. None bears on the server, TLS or the rows. */
const TUNING = ["application_name", "connect_timeout", "connection_limit", "pool_timeout", "charset", "parseTime"];
const FROM_FILES = ["ca_certificate", "client_certificate", "client_key"];
const OF_TLS = ["mode", "client_key_password", "channel_binding", ...FROM_FILES];

const EXAMPLES = {
  source:
    "Give a URL like postgres://user:password@host:5432/database, the same with mysql:// or db2://, or kafka://host:9092/prefix.",
  destination:
    "Give a file that ends in .duckdb, a folder for JSON lines such as out/, or a URL that starts with postgres://, " +
    "mysql:// or kafka://.",
};

export function isUrl(text: string): boolean {
  return SCHEME.test(text.trim());
}

/** A URL, however it is mistyped, or libpq's `host=… password=…`. It is no name or path, and is never repeated. */
export function mayHoldPassword(text: string): boolean {
  return /:.*@|\b(password|pwd|dbname)\s*=/i.test(text);
}

export function repeatable(typed: string): string {
  return mayHoldPassword(typed) ? "(a database's address)" : typed;
}

/** A shell leaves the tilde alone inside quotes, and a file always does. */
export function withHome(path: string): string {
  return path.replace(/^~(?=\/|$)/, () => homedir());
}

/** The configuration that a URL or a path stands for. No message repeats a URL, which may hold a password. */
export function configurationAt(given: string, role: Role): Configuration {
  const address = given.trim();
  const scheme = SCHEME.exec(address)?.[1]?.toLowerCase();
  if (scheme && Object.hasOwn(DATABASES, scheme)) return databaseAt(address, DATABASES[scheme]!, role);
  if (scheme === "kafka") {
    const [bootstrap_servers, ...path] = address.replace(/^.*?\/\/|\/$/g, "").split("/");
    return { [`${role}Type`]: "kafka", bootstrap_servers, ...(path.length > 0 && { topic_prefix: path.join("/") }) };
  }
  if (role === "destination") {
    if (scheme === "http" || scheme === "https") return { destinationType: "webhook", url: address };
    const isPath = !scheme && address !== "" && !mayHoldPassword(address);
    if (isPath && /\.(duckdb|ddb)$/i.test(address)) return { destinationType: "duckdb", destination_path: address };
    const isFolder = /[/\\]$/.test(address) || extname(address) === "";
    if (isPath && isFolder) return { destinationType: "local-json", destination_path: address };
  }
  const schemes = [...Object.keys(DATABASES), "kafka"];
  const fault = scheme ? `No ${role} has the scheme ${scheme}.${didYouMean(scheme, schemes)}` : `This is no ${role}.`;
  throw badAddress(fault, EXAMPLES[role]);
}

function databaseAt(url: string, type: string, role: Role): Configuration {
  const parts = SERVER_URL.exec(url);
  if (!parts)
    throw badAddress(`The ${role}'s URL cannot be read.`, `${EXAMPLES.source} Write a / in a password as %2F.`);
  const [, username, password, ipv6, host = ipv6, port, database, query = ""] = parts;
  const named = Object.entries({ host, port, database, username, password }).filter(([, text]) => text);
  const configuration: Configuration = Object.fromEntries(named.map(([field, text]) => [field, percentDecoded(text!)]));
  const tls: Configuration = {};
  const known = PARAMETERS[type]!;
  const bare = (name: string): string => name.toLowerCase().replace(/[_-]/g, "");
  // A plus sign is no space here, as in PostgreSQL's own clients.
  for (const [name, value] of new URLSearchParams(query.replaceAll("+", "%2B"))) {
    if (TUNING.some((parameter) => bare(parameter) === bare(name))) continue;
    const field = Object.entries(known).find(([parameter]) => bare(parameter) === bare(name))?.[1];
    if (!field) {
      // To pass over a misspelt sslmode would be to go without TLS.
      const fault = `The ${role}'s URL has the unknown parameter ${name}.${didYouMean(name, Object.keys(known))}`;
      throw badAddress(fault, `Take it out. The parameters are ${Object.keys(known).join(", ")}.`);
    }
    if (field === "ca_certificate" && value === "system") tls.mode ??= "verify-full";
    else if (OF_TLS.includes(field)) tls[field] = FROM_FILES.includes(field) ? certificateIn(value, name) : value;
    else if (field === "schema" && role === "source") configuration.schemas = value.split(",");
    else configuration[field] = value;
  }
  return { [`${role}Type`]: type, ...configuration, ssl_mode: tls };
}

function certificateIn(path: string, parameter: string): string {
  try {
    return readFileSync(withHome(path), "utf8");
  } catch (error) {
    throw badAddress(`${path} cannot be read (${errorCode(error)}).`, `Set ${parameter} to the path of a PEM file.`);
  }
}

function badAddress(message: string, hint: string): Misuse {
  return new Misuse("BAD_ADDRESS", message, hint);
}
