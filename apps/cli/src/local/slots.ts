import { randomUUID } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { shortHash } from "@rowtide/core";
import { parseSource, StateFile } from "@rowtide/library/runs";
import type { Configuration } from "../project/addresses.ts";
import { describeFault } from "../terminal/invoke.ts";
import { formatBytes } from "../terminal/numbers.ts";
import type { Terminal } from "../terminal/terminal.ts";
import { leftBehind, placeOf, readSightings, type Sighting, writeSightings } from "./former-slots.ts";
import type { Pipeline, Pipelines } from "./pipelines.ts";

export interface Slot {
  readonly name: string;
  readonly retainedBytes: number;
}

/** The slot that Rowtide has made on this source for a state file, if it is there. A user's own is not Rowtide's concern. */
export async function slotOf(source: Configuration, stateFile: string): Promise<Slot | null> {
  const state = source.sourceType === "postgres" && (await StateFile.peek(stateFile));
  if (!state) return null;
  const own = parseSource({ ...source, replication_method: undefined })(state.id);
  const { slot, retainedBytes } = await own.logStatus({ connectionId: state.id, ordinal: 1 });
  return slot && typeof retainedBytes === "number" ? { name: slot, retainedBytes } : null;
}

async function slotOnAny(sources: readonly Configuration[], stateFile: string): Promise<Slot | null | undefined> {
  return (await Promise.all(sources.map((source) => slotOf(source, stateFile).catch(() => null)))).find(Boolean);
}

/** The part of a database's identity that outlasts a restart. */
async function databaseAt(source: Configuration): Promise<string> {
  return shortHash((await parseSource(source)(randomUUID()).identify!()).split(";")[0]!);
}

/** The slots that earlier runs made on other databases than these, by whatever address. */
export async function slotsOutOfReach(sources: readonly Configuration[], stateFile: string): Promise<Sighting[]> {
  const moved = readSightings(stateFile).filter(({ place }) => !sources.map(placeOf).includes(place));
  if (moved.length === 0) return [];
  const showing = async (source: Configuration): Promise<unknown> =>
    (await slotOf(source, stateFile)) && databaseAt(source);
  const reached = await Promise.all(sources.map((source) => showing(source).catch(() => null)));
  return moved.filter(({ database }) => !reached.includes(database));
}

export async function warnOfFormerSlots(
  sources: readonly Configuration[],
  stateFile: string,
  terminal: Terminal,
): Promise<void> {
  const former = await slotsOutOfReach(sources, stateFile);
  if (former.length > 0) terminal.note(describeFault(leftBehind(stateFile, former)));
}

async function rememberSlot(stateFile: string, source: Configuration, slot: string): Promise<void> {
  const seen = { slot, place: placeOf(source), database: await databaseAt(source) };
  const others = readSightings(stateFile).filter(
    ({ place, database }) => place !== seen.place && database !== seen.database,
  );
  writeSightings(stateFile, [...others, seen]);
}

/** Whether a run has come as far as choosing its tables, and has not been dropped since. */
export async function isInUse(stateFile: string): Promise<boolean> {
  return Object.keys((await StateFile.peek(stateFile))?.streams ?? {}).length > 0;
}

/** The state files of connections that are no longer in the file, or that were not named. */
export function strayStateFiles({ stateFolder, chosen, paused, views }: Pipelines): string[] {
  const known = new Set([...chosen, ...paused, ...(views?.feeds.values() ?? [])].map(({ stateFile }) => stateFile));
  const paths = (existsSync(stateFolder) ? readdirSync(stateFolder) : []).map((name) => join(stateFolder, name));
  return paths.filter((path) => path.endsWith(".json") && !known.has(path));
}

export function describeSlot({ name, retainedBytes }: Slot): string {
  return `the replication slot ${name} (holding ${formatBytes(retainedBytes)} of WAL)`;
}

/** Tells of the slot that a pipeline leaves, however its run has ended. Undefined where the source cannot be asked. */
export async function nameSlot(
  { name, source, stateFile }: Pipeline,
  { howToDrop }: Pipelines,
  terminal: Terminal,
): Promise<Slot | null | undefined> {
  const remedy = `To remove it, ${howToDrop}.`;
  try {
    const slot = await slotOf(source, stateFile);
    const cost = "The source keeps its WAL until the next run reads it.";
    if (slot) terminal.insist(`${name}: this leaves ${describeSlot(slot)}. ${cost} ${remedy}`);
    if (slot) await rememberSlot(stateFile, source, slot.name);
    return slot;
  } catch {
    if (!(await isInUse(stateFile).catch(() => false))) return null;
    terminal.note(`${name}: a replication slot may be left on the source, which does not answer. ${remedy}`);
    return undefined;
  }
}

/** A connection that is inactive, renamed or taken out of the file still has its slot. */
export async function nameIdleSlots(pipelines: Pipelines, terminal: Terminal): Promise<void> {
  const { paused, sources, howToDrop } = pipelines;
  for (const stateFile of [...paused.map(({ stateFile }) => stateFile), ...strayStateFiles(pipelines)]) {
    const slot = await slotOnAny(sources, stateFile);
    await warnOfFormerSlots(sources, stateFile, terminal);
    if (slot)
      terminal.note(`An earlier run left ${describeSlot(slot)}, which nothing reads. To remove it, ${howToDrop}.`);
  }
}
