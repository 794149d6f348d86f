import { parkedOf } from "../catalog/parked-streams.ts";
import { reportOf } from "../continuous/status.ts";
import { INCIDENT_KINDS, type SourceLog } from "../schemas/monitoring.ts";
import type { Services } from "../services.ts";
import { lockKey, WORKER_LOCK } from "../store/session.ts";
import { locksBySession } from "../store/store.ts";
import { describeViews } from "../views/describe.ts";
import { afterJob, type Facts, type Memory, memoryOf, readFacts } from "./facts.ts";
import { describeSourceLog } from "./source-log.ts";

export const METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8";

interface Subject extends Facts {
  readonly memory: Memory;
  readonly log: SourceLog | null;
}

/** What is not known has no sample. With a label, there is one value for each of its values. */
type Value = number | boolean | null | undefined;
type Metric = readonly [
  name: string,
  help: string,
  read: (subject: Subject) => Value | Readonly<Record<string, Value>>,
  label?: string,
];

function epochOf(time: number | string | undefined): Value {
  return time === undefined ? undefined : new Date(time).getTime() / 1000;
}

const OF_CONNECTIONS: readonly Metric[] = [
  ["connection_active", "1 unless the connection is paused.", ({ status }) => status === "active"],
  ["connection_state", "1 for a continuous connection's state.", ({ live }) => live && { [live.state]: 1 }, "state"],
  ["jobs_total", "Jobs that have ended.", ({ memory }) => memory.jobs, "status"],
  ["job_running", "1 while a job runs.", ({ running }) => running !== null],
  ["job_rows", "Rows that the running job has written so far.", ({ running }) => running?.rows],
  ["rows_synced_total", "Rows and changes committed.", (one) => one.memory.rows + reportOf(one).rowsSynced],
  ["bytes_synced_total", "The bytes of their values.", (one) => one.memory.bytes + reportOf(one).bytesSynced],
  ["last_success_timestamp_seconds", "When a sync job last succeeded.", ({ memory }) => epochOf(memory.syncedAt)],
  ["lag_seconds", "The age of the oldest change that has not arrived.", ({ live }) => live?.lag?.seconds],
  ["lag_bytes", "The size of the log that has not arrived.", ({ live }) => live?.lag?.bytes],
  ["parked_streams", "Streams that a lasting error has stopped.", (one) => parkedOf(one).length],
  ["slot_retained_bytes", "WAL that the connection's slot holds.", ({ log }) => log?.retainedBytes],
  ["slot_budget_bytes", "WAL that it may hold.", ({ log }) => log?.budgetBytes],
  ["binlog_remaining_seconds", "How long the unread binlog is sure to stay.", ({ log }) => log?.remainingSeconds],
  ["log_measured_timestamp_seconds", "When the source's log was last measured.", ({ log }) => epochOf(log?.measuredAt)],
  [
    "differing_rows",
    "Rows that verification found missing, extra or different, and that are not mended.",
    ({ memory }) => Object.values(memory.differing).reduce((sum, rows) => sum + rows, 0),
  ],
  [
    "incident_open",
    "1 while an incident of this kind is open.",
    ({ open }) => Object.fromEntries(INCIDENT_KINDS.map((kind) => [kind, open.some((one) => one.kind === kind)])),
    "kind",
  ],
];

/** The format has an escape for a line feed, and for no other control character. */
function asLabel(name: string): string {
  return name.replace(/(?!\n)\p{Cc}/gu, " ");
}

function subjectOf(facts: Facts): Subject {
  const memory = facts.ended.reduce((sum, job) => afterJob(sum, job, facts), memoryOf(facts.watch));
  return { ...facts, memory, log: describeSourceLog(facts) };
}

/** Every figure comes from the store, so any web process gives the same for all workers, also after a restart. */
export async function renderMetrics(services: Services): Promise<string> {
  const { store } = services;
  // It takes memory, which an installation that is never scraped should not pay for.
  const { Counter, Gauge, Registry } = (await import("prom-client")).default;
  const registry = new Registry();
  const define = (name: string, help: string, labelNames: string[] = []) => {
    const settings = { name: `rowtide_${name}`, help, labelNames, registers: [registry] };
    return name.endsWith("_total") ? new Counter(settings) : new Gauge(settings);
  };

  const sessions = [...(await locksBySession(store)).values()];
  const waiting = { status: { in: ["pending", "incomplete"] } };
  define("workers", "Workers that take work.").inc(
    sessions.filter((keys) => keys.includes(lockKey(WORKER_LOCK))).length,
  );
  define("jobs_waiting", "Jobs that wait for a turn or a retry.").inc(await store.job.count({ where: waiting }));
  define("alerts_pending", "Alerts that their channels have yet to take.").inc(await store.alert.count());

  const viewState = define("view_state", "1 for a view's state.", ["view_id", "view", "state"]);
  for (const { viewId, name, state } of await describeViews(services)) {
    viewState.inc({ view_id: viewId, view: asLabel(name), state });
  }

  const subjects = (await readFacts(store)).map(subjectOf);
  for (const [name, help, read, label] of OF_CONNECTIONS) {
    const metric = define(name, help, ["connection_id", "connection", ...(label ? [label] : [])]);
    for (const subject of subjects) {
      const found = read(subject);
      for (const [key, value] of Object.entries<Value>(found && typeof found === "object" ? found : { "": found })) {
        if (value === undefined || value === null) continue;
        const connection = asLabel(subject.name);
        metric.inc({ connection_id: subject.id, connection, ...(label && { [label]: key }) }, Number(value));
      }
    }
  }
  return registry.metrics();
}
