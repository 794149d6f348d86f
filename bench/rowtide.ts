import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { BUILT_COMMAND, createConnection, type Row, type Rowtide, untilStreaming } from "@rowtide/testkit";
import type { Layout } from "./checksum.ts";
import { type OwnCost, runProgram } from "./cost.ts";
import { type DestinationType, newPlace } from "./places.ts";
import type { Course, Entry, Step } from "./race.ts";
import { timedJob } from "./timed-job.ts";

/** How a connection differs from the defaults. */
export interface Variant {
  readonly name?: string;
  readonly against: Entry["against"];
  readonly steps?: readonly Step[];
  readonly source?: Row;
  readonly stream?: Row;
  readonly destination?: Row;
  readonly layout?: Layout;
  /** The columns that do not arrive as they are. */
  readonly altered?: readonly string[];
  readonly through?: "API" | "library" | "CLI";
}

/** Runs syncs of one connection. */
interface Driver {
  sync(): Promise<OwnCost>;
  close(): Promise<unknown>;
}

function sourceOf({ workload, source }: Course, settings?: Row): Row {
  return { sourceType: workload.source, ...source.configuration, ...settings };
}

async function throughApi(course: Course, source: Row, destination: Row, streams: Row[]): Promise<Driver> {
  const { rowtide } = course.servers;
  const connectionId = await createConnection(rowtide, source, destination, { configurations: { streams } });
  return {
    sync: () => timedJob(rowtide, connectionId, "sync"),
    close: () => rowtide.api("DELETE", `/connections/${connectionId}`),
  };
}

/** Timed from the start of a program to its end. With no destination, the program takes and counts the changes. */
function throughLibrary(
  course: Course,
  source: Row,
  destination: Row | null,
  tables: Row[],
): Driver & { changes: number } {
  const { localRoot } = course.servers.rowtide;
  const options = { stateFile: join(localRoot, `${randomUUID()}.state`), tables, ...(destination && { localRoot }) };
  const call = async (action: string): Promise<OwnCost> => {
    const argument = JSON.stringify({ action, source, destination, options });
    const { output, cost } = await runProgram([join(import.meta.dirname, "program.js"), argument], localRoot);
    driver.changes += Number(output);
    return cost;
  };
  const driver = { changes: 0, sync: () => call(destination ? "sync" : "changes"), close: () => call("release") };
  return driver;
}

/** `rowtide run`, timed from its start to its end. */
function throughCli(course: Course, source: Row, destination: Row, streams: Row[]): Driver {
  const { localRoot } = course.servers.rowtide;
  const file = join(localRoot, `${randomUUID()}.yaml`);
  const connections = { [basename(file, ".yaml")]: { source: "from", destination: "to", streams } };
  writeFileSync(file, JSON.stringify({ sources: { from: source }, destinations: { to: destination }, connections }));
  return {
    sync: async () => (await runProgram([BUILT_COMMAND, "run", file], localRoot)).cost,
    close: () => runProgram([BUILT_COMMAND, "drop", file], localRoot),
  };
}

const DRIVERS = { API: throughApi, library: throughLibrary, CLI: throughCli };

export function rowtideTo(type: DestinationType, variant: Variant): Entry {
  const sendsEvents = type === "kafka" || type === "webhook";
  const { steps = sendsEvents ? ["backlog"] : ["copy", "backlog"], altered = [], through = "API" } = variant;
  return {
    name: [`Rowtide to ${type}`, variant.name, through !== "API" && through].filter(Boolean).join(", "),
    against: variant.against,
    async enter(course) {
      const { tables } = course.workload;
      const place = await newPlace(type, course);
      const destination = { destinationType: type, ...place.configuration, ...variant.destination };
      const streams = tables.map(({ name }) => ({
        name,
        ...(sendsEvents && { initialCopy: false }),
        ...variant.stream,
      }));
      const driver = await DRIVERS[through](course, sourceOf(course, variant.source), destination, streams);
      if (!steps.includes("copy")) await driver.sync();
      const unaltered = tables.map((table) => ({
        ...table,
        columns: table.columns.filter(({ name }) => !altered.includes(name)),
      }));
      return {
        steps: Object.fromEntries(steps.map((step) => [step, driver.sync])),
        pause: place.pause,
        result: () => place.result(altered.length > 0 ? unaltered : tables, variant.layout),
        close: () => driver.close().then(place.close),
      };
    },
  };
}

export function libraryChanges(against: Entry["against"]): Entry {
  return {
    name: "Rowtide's changes(), library",
    against,
    async enter(course) {
      const { tables, changes } = course.workload;
      const driver = throughLibrary(
        course,
        sourceOf(course),
        null,
        tables.map(({ name }) => ({ name, initialCopy: false })),
      );
      await driver.sync();
      return {
        steps: { backlog: driver.sync },
        result: async () => [driver.changes, changes],
        close: async () => void (await driver.close()),
      };
    },
  };
}

/** A continuous connection at default settings, once it passes changes on as they come. */
export async function streamingConnection(rowtide: Rowtide, source: Row, destination: Row): Promise<string> {
  const connectionId = await createConnection(rowtide, source, destination, {
    schedule: { scheduleType: "continuous" },
  });
  await untilStreaming(rowtide, connectionId);
  return connectionId;
}
