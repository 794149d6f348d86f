import { sourceConnectors } from "@rowtide/connectors";
import {
  type Connector,
  choiceSetting,
  type Log,
  RowtideError,
  routesSchema,
  type Source,
  type SourceConnector,
  streamRequestSchema,
} from "@rowtide/core";
import type { StreamProgress } from "@rowtide/engine";
import { z } from "zod";

const name = z.string().trim().max(256);
const seconds = z
  .int()
  .min(1)
  .max(366 * 86_400);
const callback = <Callback>(): z.ZodType<Callback> =>
  z.custom<Callback>((value) => typeof value === "function", "Give a function");
const isLog = (value: unknown): boolean =>
  ["info", "warn"].every((level) => typeof Object(value)[level] === "function");
const named = (value: unknown): unknown => (typeof value === "string" ? { name: value } : value);

const WARNINGS_ONLY: Log = { info() {}, warn: (message) => console.warn(`rowtide: ${message.replaceAll("\n", " ")}`) };

export const releaseOptions = z.object({
  stateFile: z.string("Give a file's path").trim().min(1, "Give a file's path"),
});

const shared = z.strictObject({
  ...releaseOptions.shape,
  tables: z
    .array(z.preprocess(named, streamRequestSchema))
    .min(1, "Name a table, or leave this out for all")
    .optional(),
  initialCopy: z.boolean().optional(),
  routes: routesSchema.optional(),
  signalTable: z.preprocess(named, streamRequestSchema.pick({ name: true, namespace: true })).optional(),
  continuous: z.boolean().default(false),
  refreshSeconds: seconds.default(3600),
  pollSeconds: seconds.default(10),
  nonBreakingSchemaUpdatesBehavior: choiceSetting(["propagate_columns", "ignore"]).default("propagate_columns"),
  refresh: z.boolean().default(false),
  signal: z.instanceof(AbortSignal).optional(),
  log: z.custom<Log>(isLog, "Give an object with info and warn, such as console").default(WARNINGS_ONLY),
  onCaughtUp: callback<() => void>().optional(),
});
export type SharedOptions = z.output<typeof shared>;

export const changesOptions = shared.extend({
  continuous: z.boolean().default(true),
  topicPrefix: name.default(""),
  maxUnacknowledged: z.int().min(1).default(100_000),
});

export const syncOptions = shared.extend({
  prefix: name.default(""),
  namespaceDefinition: choiceSetting(["destination", "source", "custom_format"]).default("destination"),
  namespaceFormat: name.optional(),
  localRoot: z.string().trim().min(1).default("."),
  onProgress: callback<(progress: StreamProgress) => void>().optional(),
});

export const verifyOptions = syncOptions.extend({
  continuous: z.literal(false, "A comparison has an end; leave this out").default(false),
  refresh: z.literal(false, "A comparison copies nothing; leave this out").default(false),
  only: z.array(z.string()).min(1, "Name a table, or leave this out for all").optional(),
});

function invalid(faults: readonly string[]): RowtideError {
  return new RowtideError("INVALID_OPTIONS", faults.slice(0, 20).join("; "), { hint: "Correct the call's arguments." });
}

/** `argument` is what the caller knows the input as. */
export function parse<Value>(schema: z.ZodType<Value>, input: unknown, argument: string): Value {
  const result = schema.safeParse(input ?? {});
  if (result.success) return result.data;
  throw invalid(result.error.issues.map(({ path, message }) => `${[argument, ...path].join(".")}: ${message}`));
}

/** Finds the connector that a configuration names, and checks the rest against its schema. */
export function parseConfiguration<Kind extends Connector<unknown>>(
  connectors: readonly Kind[],
  configuration: unknown,
  role: "source" | "destination",
): [connector: Kind, settings: unknown] {
  const field = `${role}Type`;
  const types = choiceSetting(connectors.map(({ type }) => type) as [string, ...string[]]);
  const { [field]: type, ...given } = parse(z.looseObject({ [field]: types }), configuration, role);
  const connector = connectors.find((connector) => connector.type === type)!;
  const settings = parse(connector.settings, given, role);
  // A misspelt ssl_mode must not mean no TLS. The older `ssl` is taken into it, where there is one.
  const unknown = droppedFields("ssl_mode" in Object(settings) ? { ...given, ssl: undefined } : given, settings, role);
  if (unknown.length > 0) throw invalid(unknown.map((path) => `${path}: Unknown setting`));
  return [connector, settings];
}

function droppedFields(given: unknown, parsed: unknown, path: string): string[] {
  if (typeof given !== "object" || typeof parsed !== "object" || !given || !parsed) return [];
  return Object.entries(given).flatMap(([field, value]) => {
    if (field in parsed) return droppedFields(value, Object(parsed)[field], `${path}.${field}`);
    return value === undefined || value === "" ? [] : `${path}.${field}`;
  });
}

/** Checks the configuration at once. The source is made later, when the state file has given its identity. */
export function parseSource(configuration: unknown, own?: SourceConnector): (id: string) => Source {
  const [connector, settings] = parseConfiguration(own ? [own] : sourceConnectors, configuration, "source");
  return (id) => connector.create(connector.complete(settings, id), id);
}
