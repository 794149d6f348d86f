import type { ConnectionSettings } from "@rowtide/core";
import type { ConnectionPatchRequest } from "../api-types.ts";
import { Cron } from "../jobs/cron.ts";
import { atField, invalidField } from "../problems.ts";
import type { ConnectionRow } from "../store/store.ts";

/** What a user chooses for a connection, beside its name and its streams. */
export type Options = Pick<ConnectionRow, keyof typeof DEFAULTS>;

export const DEFAULTS = {
  prefix: "",
  namespaceDefinition: "destination",
  namespaceFormat: null,
  schemaBehavior: "propagate_columns",
  status: "active",
  scheduleType: "manual",
  cronExpression: null,
  nextRunAt: null,
  verificationCron: null,
  verificationRepairs: false,
  nextVerificationAt: null,
  refreshSeconds: 3600,
  pollSeconds: 10,
};

export function namingOf(
  options: Options,
): Pick<ConnectionSettings, "prefix" | "namespaceDefinition" | "namespaceFormat"> {
  return {
    prefix: options.prefix,
    namespaceDefinition: options.namespaceDefinition as ConnectionSettings["namespaceDefinition"],
    namespaceFormat: options.namespaceFormat ?? undefined,
  };
}

export function upcomingRuns(expression: string, count: number): Date[] {
  const cron = new Cron(expression);
  const runs: Date[] = [];
  for (let run = cron.next(new Date()); run && runs.length < count; run = cron.next(run)) runs.push(run);
  return runs;
}

function checkCron(path: string, given: string | undefined, present: string | null): void {
  if (given === undefined || given === present) return;
  try {
    if (upcomingRuns(given, 1).length > 0) return;
  } catch (error) {
    throw atField(path, error);
  }
  throw invalidField(path, "All of its times lie in the past");
}

function cronOf(schedule: ConnectionPatchRequest["schedule"], present: string | null): string | null {
  const given = schedule?.cronExpression?.trim();
  if (schedule?.scheduleType === "manual" || schedule?.scheduleType === "continuous") return null;
  checkCron("schedule.cronExpression", given || undefined, present);
  if (schedule?.scheduleType === "cron" && !given && !present) {
    throw invalidField("schedule.cronExpression", "Required for a cron schedule");
  }
  return given || present;
}

function scheduleTypeOf(
  schedule: ConnectionPatchRequest["schedule"],
  cronExpression: string | null,
  present: string,
): string {
  const type = cronExpression ? "cron" : (schedule?.scheduleType ?? present);
  const misplaced = (["refreshSeconds", "pollSeconds"] as const).find((field) => schedule?.[field] !== undefined);
  // With a type, they are what is left of a schedule that was read and sent back.
  if (misplaced && type !== "continuous" && !schedule?.scheduleType) {
    throw invalidField(`schedule.${misplaced}`, "Only for a continuous schedule", "Set scheduleType to continuous.");
  }
  return type;
}

export function applyOptions(present: Options, request: ConnectionPatchRequest): Options {
  const status = request.status ?? present.status;
  const cronExpression = cronOf(request.schedule, present.cronExpression);
  const { verification } = request;
  checkCron("verification.cronExpression", verification?.cronExpression, present.verificationCron);
  const verificationCron =
    verification === undefined ? present.verificationCron : (verification?.cronExpression ?? null);
  const nextTime = (cron: string | null, presentCron: string | null, presentTime: Date | null): Date | null => {
    if (status === present.status && cron === presentCron) return presentTime;
    return cron && status === "active" ? new Cron(cron).next(new Date()) : null;
  };
  return {
    prefix: request.prefix ?? present.prefix,
    namespaceDefinition: request.namespaceDefinition ?? present.namespaceDefinition,
    namespaceFormat: (request.namespaceFormat ?? present.namespaceFormat) || null,
    schemaBehavior: request.nonBreakingSchemaUpdatesBehavior ?? present.schemaBehavior,
    status,
    scheduleType: scheduleTypeOf(request.schedule, cronExpression, present.scheduleType),
    refreshSeconds: request.schedule?.refreshSeconds ?? present.refreshSeconds,
    pollSeconds: request.schedule?.pollSeconds ?? present.pollSeconds,
    cronExpression,
    nextRunAt: nextTime(cronExpression, present.cronExpression, present.nextRunAt),
    verificationCron,
    verificationRepairs: verification === undefined ? present.verificationRepairs : verification?.repair === true,
    nextVerificationAt: nextTime(verificationCron, present.verificationCron, present.nextVerificationAt),
  };
}
