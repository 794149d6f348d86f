import { readFileSync } from "node:fs";
import { join } from "node:path";
import { spawnTethered, type TetheredProcess } from "@rowtide/programs";
import type { Row } from "./database.ts";
import { eventually, type Patience, untilServing } from "./eventually.ts";
import { killAll, type ProcessInfo, processTree, survivors } from "./processes.ts";
import { freePort, LOOPBACK, temporaryFolder } from "./scratch.ts";

export const CHECKOUT = join(import.meta.dirname, "../../..");
export const BUILT_COMMAND = join(CHECKOUT, "dist/rowtide.js");

const API_TOKEN = "token-for-tests";
const JOB_PATIENCE = { timeoutMs: 300_000, intervalMs: 50 };

export interface RowtideOptions {
  /** A new folder unless given. Give an earlier one's to play a restart. */
  readonly home?: string;
  readonly env?: Readonly<Record<string, string>>;
  /** `["start"]` unless given. */
  readonly args?: readonly string[];
  /** Go through `npm run`, as a user of a checkout does. */
  readonly throughNpm?: boolean;
  /** The checkout's build unless given. */
  readonly command?: string;
}

/** "main" is the process that serves the API. */
export type RowtidePart = "npm" | "main" | "worker" | "postgres";

export interface RowtideProcess extends TetheredProcess {
  readonly url: string;
  readonly home: string;
}

export interface Rowtide extends Pick<RowtideProcess, "url" | "home" | "output" | "exited"> {
  readonly localRoot: string;
  readonly apiToken: string;
  /** The one-time link that it printed, if no admin password is set. */
  readonly setupLink: string | undefined;
  /** Calls a path under /api/public/v1 and gives the answer's JSON. An error status throws, with `status` and `problem`. */
  api(method: string, path: string, body?: unknown): Promise<Row>;
  /** Waits for the job to end, and gives it whatever its status. */
  jobEnd(jobId: number, patience?: Patience): Promise<Row>;
  /** Runs a sync to its end and gives the job, whatever its status. */
  sync(connectionId: string): Promise<Row>;
  processes(part?: RowtidePart): ProcessInfo[];
  /** Sends SIGKILL to one part or to every process, and waits until they are gone. */
  kill(part?: RowtidePart | "all"): Promise<void>;
  /** Sends the signal to the first process alone, and gives its exit code. */
  stop(signal?: NodeJS.Signals): Promise<number | null>;
}

/** Runs the built command without waiting for it. A plain `*.test.ts` file gets no build. */
export async function spawnRowtide(options: RowtideOptions = {}): Promise<RowtideProcess> {
  const { home = temporaryFolder(), args = ["start"], command = BUILT_COMMAND } = options;
  // A developer's own settings must never lead a test to their real store.
  const inherited = Object.entries(process.env).filter(
    ([name]) => name === "ROWTIDE_POSTGRES_BIN" || !/^(ROWTIDE_|DATABASE_URL$|REDIS_URL$|NODE_ENV$)/.test(name),
  );
  const own = { PORT: String(await freePort()), ROWTIDE_HOME: home, ROWTIDE_API_TOKEN: API_TOKEN };
  const env = { ...Object.fromEntries(inherited), ...own, ...options.env };
  const program = options.throughNpm ? ["npm", "run", "rowtide", "--"] : [command];
  const child = spawnTethered([...program, ...args], { cwd: CHECKOUT, env, orphanSignal: "KILL" });
  return { ...child, home, url: `http://${LOOPBACK}:${env.PORT}` };
}

/** The built product on a free port, once it is healthy. */
export async function startRowtide(options: RowtideOptions = {}): Promise<Rowtide> {
  return untilHealthy(await spawnRowtide(options), options);
}

export async function untilHealthy(child: RowtideProcess, options: RowtideOptions = {}): Promise<Rowtide> {
  const { url, home, output, exited } = child;
  const apiToken = options.env?.ROWTIDE_API_TOKEN ?? API_TOKEN;

  async function api(method: string, path: string, body?: unknown): Promise<Row> {
    const headers = { Authorization: `Bearer ${apiToken}`, "Content-Type": "application/json" };
    const response = await fetch(`${url}/api/public/v1${path}`, { method, headers, body: JSON.stringify(body) });
    const { status } = response;
    const text = await response.text();
    const answer = JSON.parse(text || "{}");
    if (response.ok) return answer;
    throw Object.assign(new Error(`${method} ${path} answered ${status}: ${text}`), { status, problem: answer });
  }

  const jobEnd = (jobId: number, patience: Patience = JOB_PATIENCE): Promise<Row> =>
    eventually(async () => {
      const job = await api("GET", `/jobs/${jobId}`);
      return ["succeeded", "failed", "cancelled"].includes(job.status) && job;
    }, patience);

  await untilServing(child, async () => output().includes("Rowtide is running") && api("GET", "/health"));
  return {
    ...{ url, home, output, exited, apiToken, api, jobEnd },
    localRoot: options.env?.ROWTIDE_LOCAL_ROOT ?? join(home, "local"),
    setupLink: /http\S+#token=\S+/.exec(output())?.[0],
    sync: async (connectionId) => jobEnd((await api("POST", "/jobs", { connectionId, jobType: "sync" })).jobId),
    processes: (part) => processesOf(child.pid, part ?? "all"),
    kill: (part = "all") => killPart(child.pid, part),
    stop: (signal = "SIGTERM") => child.stop(signal).then(() => exited),
  };
}

const COMMANDS: Readonly<Record<RowtidePart, RegExp>> = {
  npm: /^npm /,
  main: /^\S*node .*rowtide\.js (start|web)/,
  worker: /^\S*node .*rowtide\.js worker/,
  postgres: /^\S*\/postgres -D/,
};

function processesOf(root: number, part: RowtidePart | "all"): ProcessInfo[] {
  return processTree(root).filter(({ command }) => part === "all" || COMMANDS[part].test(command));
}

async function killPart(root: number, part: RowtidePart | "all"): Promise<void> {
  const victims = processesOf(root, part);
  if (victims.length === 0) throw new Error(`Rowtide has no ${part} process.`);
  killAll(victims);
  await eventually(() => survivors(victims).length === 0);
}

/** The modules that the build has put in a file of dist/, by their paths in the checkout. Undefined for any other file. */
export function modulesBundledIn(url: string): string[] | undefined {
  const modules: Record<string, string[]> = JSON.parse(readFileSync(join(CHECKOUT, "dist/.modules.json"), "utf8"));
  return Object.entries(modules).find(([file]) => url.endsWith(`/${file}`))?.[1];
}
