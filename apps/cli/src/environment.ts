import { isIP } from "node:net";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { LogSettings } from "@rowtide/control";
import { choiceSetting, RowtideError } from "@rowtide/core";
import { isRoot } from "@rowtide/programs";
import { z } from "zod";
import { withHome } from "./tilde.ts";

export interface Environment {
  readonly host: string;
  readonly port: number;
  readonly home: string;
  readonly localRoot: string;
  readonly apiToken?: string;
  readonly secretKey?: string;
  readonly databaseUrl?: string;
  readonly redisUrl?: string;
  readonly viewsUrl?: string;
  /** How `rowtide start` tells its worker where the demo may live. */
  readonly demoDatabaseUrl?: string;
  readonly log: LogSettings;
}

const PORT_RULE = "Set it to a number from 1 to 65535.";

const folder = z.string().transform((path) => resolve(withHome(path)));

function serverUrl(scheme: RegExp, example: string): z.ZodType<string> {
  // PostgreSQL's URLs may leave out the host, which WHATWG's may not.
  const isValid = (url: string): boolean => scheme.test(url) && URL.canParse(url.replace("@/", "@localhost/"));
  const rule = `Set it to a URL like ${example}, with any @ : / ? or # in the password percent-encoded.`;
  return z.string().refine((url) => isValid(url) && !url.includes("#"), rule);
}

const variables = z.object({
  PORT: z
    .string()
    .regex(/^\d+$/, PORT_RULE)
    .transform(Number)
    .refine((port) => port >= 1 && port <= 65535, PORT_RULE)
    .default(8000),
  ROWTIDE_HOST: z
    .string()
    .transform((host) => host.replace(/^\[(.*)\]$/, "$1"))
    .refine((host) => isIP(host) || /^[\w.-]+$/.test(host), "Set it to a name or an address, with no scheme or port.")
    .default("127.0.0.1"),
  ROWTIDE_HOME: folder.default(isRoot ? "/var/lib/rowtide" : join(homedir(), ".rowtide")),
  ROWTIDE_LOCAL_ROOT: folder.optional(),
  ROWTIDE_API_TOKEN: z
    .string()
    .regex(/^[!-~]+$/, "Use ASCII letters, digits and punctuation only, with no spaces: it travels in an HTTP header.")
    .optional(),
  ROWTIDE_DEMO_DATABASE_URL: z.string().optional(),
  ROWTIDE_LOG_FORMAT: choiceSetting(["json", "text"]).default(process.stdout.isTTY ? "text" : "json"),
  ROWTIDE_LOG_LEVEL: choiceSetting(["debug", "info", "warn", "error"]).default("info"),
  ROWTIDE_SECRET_KEY: z.string().optional(),
  DATABASE_URL: serverUrl(/^postgres(ql)?:\/\//i, "postgresql://user:password@host:5432/rowtide").optional(),
  ROWTIDE_VIEWS_URL: serverUrl(/^postgres(ql)?:\/\//i, "postgresql://user:password@host:5432/views").optional(),
  REDIS_URL: serverUrl(/^rediss?:\/\//i, "redis://:password@host:6379").optional(),
});

/** Reads Rowtide's variables. Space around a value is dropped, and an empty value counts as unset. */
export function readEnvironment(env: NodeJS.ProcessEnv = process.env): Environment {
  const tidied = Object.entries(env).map(([name, value]) => [name, value?.trim() || undefined]);
  const { data, error } = variables.safeParse(Object.fromEntries(tidied));
  if (!data) {
    // The value is not repeated, since it may hold a password.
    const { path, message } = error.issues[0]!;
    throw new RowtideError("BAD_ENVIRONMENT", `The variable ${path.join()} is not valid.`, { hint: message });
  }
  return {
    host: data.ROWTIDE_HOST,
    port: data.PORT,
    home: data.ROWTIDE_HOME,
    localRoot: data.ROWTIDE_LOCAL_ROOT ?? join(data.ROWTIDE_HOME, "local"),
    apiToken: data.ROWTIDE_API_TOKEN,
    secretKey: data.ROWTIDE_SECRET_KEY,
    databaseUrl: data.DATABASE_URL,
    redisUrl: data.REDIS_URL,
    viewsUrl: data.ROWTIDE_VIEWS_URL,
    demoDatabaseUrl: data.ROWTIDE_DEMO_DATABASE_URL,
    log: { format: data.ROWTIDE_LOG_FORMAT, level: data.ROWTIDE_LOG_LEVEL },
  };
}

/** The address to open in a browser on this machine. */
export function browserUrl({ host, port }: Environment): string {
  const name = host === "0.0.0.0" || host === "::" ? "localhost" : host;
  return `http://${isIP(name) === 6 ? `[${name}]` : name}:${port}`;
}
