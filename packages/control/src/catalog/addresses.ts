import { basename, extname } from "node:path";
import { unescape as percentDecoded } from "node:querystring";
import { didYouMean, RowtideError } from "@rowtide/core";
import type { Role, Settings } from "./connectors.ts";

/** Gives the text of the PEM file that a parameter names, or nothing where files are not to be read. */
export type CertificateReader = (path: string, parameter: string) => string | undefined;

/** Unlike a URL parser, this lets a password hold `@`, `?` and `#` as they are. */
const SERVER_URL =
  /^[^/]*\/\/(?:([^:/]*)(?::([^/]*))?@)?(?:\[([^\]]*)\]|([^:/?#]*))(?::(\d+))?(?:\/([^/?#]*)\/?)?(?:\?(.*))?$/;
const SCHEME = /^(?:jdbc:)?([a-z][a-z\d]*)(?:\+\w+)?:\/\//i;
/** What stands before a URL in an .env file, a YAML file or a shell. */
const LEAD_IN = /^(?:\$\s+)?(?:(?:export\s+)?[\w.-]+\s*(?:=|:\s)|(?:psql|mysql|mysqlsh|mariadb)\s(?:\s*-d\s)?)\s*/i;
const QUOTED = /^(["'`])(.*)\1[;,]?$/s;
const DATABASES: Readonly<Record<string, string>> = {
  postgres: "postgres",
  postgresql: "postgres",
  mysql: "mysql",
  mysql2: "mysql",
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
const TUNING = [
  ...["application_name", "connect_timeout", "connection_limit", "pool_timeout", "charset", "parseTime"],
  ...["reconnect", "useUnicode", "characterEncoding", "serverTimezone"],
];
/** The mode for `ssl=true` or `useSSL=true`, which is no weaker than the JDBC drivers take it. */
const TLS_FLAGS: Readonly<Record<string, string>> = { postgres: "verify-full", mysql: "required" };
const FROM_FILES = ["ca_certificate", "client_certificate", "client_key"];
const OF_TLS = ["mode", "client_key_password", "channel_binding", ...FROM_FILES];

const EXAMPLES = {
  source:
    "Give a URL like postgres://user:password@host:5432/database, the same with mysql:// or db2://, or kafka://host:9092/prefix.",
  destination:
    "Give a file that ends in .duckdb, a folder for JSON lines such as out/, or a URL that starts with postgres://, " +
    "mysql:// or kafka://.",
};

/** An address without what was copied along with it. A path loses only its quotes: `year=2024/` is a folder. */
function unwrapped(pasted: string): string {
  const unquoted = (text: string): string => text.trim().replace(QUOTED, "$2").trim();
  const url = unquoted(unquoted(pasted).replace(LEAD_IN, ""));
  return SCHEME.test(url) ? url : unquoted(pasted);
}

export function isUrl(text: string): boolean {
  return SCHEME.test(unwrapped(text));
}

/** A URL, however it is mistyped, or libpq's `host=… password=…`. It is no name or path, and is never repeated. */
export function mayHoldPassword(text: string): boolean {
  return /:.*@|\b(password|pwd|dbname)\s*=/i.test(text);
}

/** The configuration that a URL or a path stands for. No message repeats a URL, which may hold a password. */
export function configurationAt(given: string, role: Role, readCertificate: CertificateReader): Settings {
  const address = unwrapped(given);
  const scheme = SCHEME.exec(address)?.[1]?.toLowerCase();
  if (scheme && Object.hasOwn(DATABASES, scheme)) return databaseAt(address, DATABASES[scheme]!, role, readCertificate);
  if (scheme === "kafka") return kafkaAt(address, role);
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

function kafkaAt(url: string, role: Role): Settings {
  if (/[@?]/.test(url)) {
    const hint = `Give kafka://host:9092/prefix, and put the sign-in and TLS in the ${role}'s settings.`;
    throw badAddress("A Kafka URL takes no user, password or parameters.", hint);
  }
  const [bootstrap_servers, ...path] = url.replace(/^.*?\/\/|\/$/g, "").split("/");
  return { [`${role}Type`]: "kafka", bootstrap_servers, ...(path.length > 0 && { topic_prefix: path.join("/") }) };
}

function databaseAt(url: string, type: string, role: Role, readCertificate: CertificateReader): Settings {
  const parts = SERVER_URL.exec(url);
  const [, username, password, ipv6, host = ipv6, port, database = "", query = ""] = parts ?? [];
  // A password with a / in it, or Db2's `:user=…;password=…;`, would be shown as a database or a parameter.
  if (!parts || database.includes("@") || mayHoldPassword(database) || /(^|&)[^=&]*@/.test(query))
    throw badAddress(`The ${role}'s URL cannot be read.`, `${EXAMPLES.source} Write a / in a password as %2F.`);
  const named = Object.entries({ host, port, database, username, password }).filter(([, text]) => text);
  const configuration: Settings = Object.fromEntries(named.map(([field, text]) => [field, percentDecoded(text!)]));
  const tls: Settings = {};
  const known = PARAMETERS[type]!;
  const bare = (name: string): string => name.toLowerCase().replace(/[_-]/g, "");
  let followsSecret = false;
  // A plus sign is no space here, as in PostgreSQL's own clients.
  for (const [name, value] of new URLSearchParams(query.replaceAll("+", "%2B"))) {
    if (TUNING.some((parameter) => bare(parameter) === bare(name))) continue;
    if (TLS_FLAGS[type] && /^(use)?ssl=true$/i.test(`${name}=${value}`)) {
      tls.mode ??= TLS_FLAGS[type];
      continue;
    }
    const field = Object.entries(known).find(([parameter]) => bare(parameter) === bare(name))?.[1];
    if (!field && followsSecret) {
      const hint = `Write a & in a password as %26. The parameters are ${Object.keys(known).join(", ")}.`;
      throw badAddress(`The ${role}'s URL has an unknown parameter after its password.`, hint);
    }
    followsSecret ||= Boolean(field?.endsWith("password"));
    if (!field) {
      // To pass over a misspelt sslmode would be to go without TLS.
      const fault = `The ${role}'s URL has the unknown parameter ${name}.${didYouMean(name, Object.keys(known))}`;
      throw badAddress(fault, `Take it out. The parameters are ${Object.keys(known).join(", ")}.`);
    }
    if (field === "ca_certificate" && value === "system") tls.mode ??= "verify-full";
    else if (OF_TLS.includes(field)) tls[field] = FROM_FILES.includes(field) ? readCertificate(value, name) : value;
    else if (field === "schema" && role === "source") configuration.schemas = value.split(",");
    else configuration[field] = value;
  }
  return { [`${role}Type`]: type, ...configuration, ssl_mode: tls };
}

/** A name for what an address leads to, which repeats no secret. */
export function nameAt({ database, destination_path, topic_prefix, bootstrap_servers, url, host }: Settings): string {
  const site = URL.canParse(String(url)) ? new URL(String(url)).hostname : undefined;
  const file = destination_path && basename(String(destination_path));
  return String(database ?? file ?? topic_prefix ?? bootstrap_servers ?? site ?? host ?? "");
}

export function badAddress(message: string, hint: string): RowtideError {
  return new RowtideError("BAD_ADDRESS", message, { hint });
}
