import type { LogStatus } from "@rowtide/core";
import type { PostgresConnection } from "@rowtide/postgres";
import type { LogObjects, PostgresSettings } from "./settings.ts";
import { readSlot, type SlotState } from "./slot.ts";

function whyKept(
  { replication_method: method }: PostgresSettings,
  { slot }: LogObjects,
  state: SlotState,
): string | undefined {
  if (!slot.own) return "this connection did not create it";
  if (state.confirmed === null) return "a copy is about to begin";
  if (method.invalid_cdc_cursor_position_behavior === "Fail sync") return "the source is set to fail on a lost log";
  return undefined;
}

/** What a connection's slot holds, and whether that may be thrown away. */
export async function slotRetention(
  server: PostgresConnection,
  settings: PostgresSettings,
  objects: LogObjects,
): Promise<LogStatus> {
  const names = { slot: objects.slot.name, publication: objects.publication.name };
  const state = await readSlot(server, names.slot);
  if (!state) return { ...names, retainedBytes: null };
  const lostBecause = state.defect ? `the slot ${names.slot} ${state.defect}` : undefined;
  return {
    ...names,
    retainedBytes: state.retainedBytes,
    safeBytes: state.safeBytes ?? undefined,
    place: String(state.confirmed),
    keptBecause: lostBecause ?? whyKept(settings, objects, state),
    lostBecause,
  };
}
