import type { LogContinuity, Position } from "@rowtide/core";
import { withConnection } from "@rowtide/postgres";
import { readableEnd } from "./log-end.ts";
import { lsnOf, parseLsn, toPosition } from "./position.ts";
import type { SessionParts } from "./session.ts";
import type { SlotState } from "./slot.ts";

/** Whether the position lies in this server's log, and the slot still has every change after it. */
export async function continuity(parts: SessionParts, from: Position, slot: SlotState | null): Promise<LogContinuity> {
  const { server, facts, objects } = parts;
  const lsn = lsnOf(from);
  const foreign = (reason: string): LogContinuity => ({ state: "foreign", reason });
  const lost = (reason: string, resumesAt?: Position): LogContinuity => ({
    state: "lost",
    reason: `the slot ${objects.slot.name} ${reason}`,
    resumesAt,
  });
  if (from.system !== facts.system) return foreign(`its system identifier is ${facts.system}, not ${from.system}`);
  if (from.database !== facts.database) return foreign(`the database is ${facts.database}, not ${from.database}`);
  // The position may have been taken since the session began.
  if (!facts.standby && parseLsn(facts.flushed) < lsn && (await readableEnd(server)) < lsn) {
    return foreign("its log ends before the last sync, as after a restore from a backup");
  }
  if (await hasForkedBefore(parts, from)) {
    return foreign("its log branched off before the last sync, as when a standby that was behind is promoted");
  }
  if (!slot || slot.confirmed === null) return lost("is gone");
  if (slot.defect) return lost(slot.defect);
  if (slot.confirmed <= lsn) return { state: "intact" };
  const reason = "was created anew or read by someone else, or the checkpoint was restored from a back-up";
  return lost(reason, toPosition(facts, slot.confirmed));
}

/**
 * Whether the server's log branched off before the position, as that of a standby that was promoted while it was
 * behind. Its later positions then repeat those that were read already, with other changes at them.
 */
async function hasForkedBefore(
  { facts: { timeline }, settings, context }: SessionParts,
  from: Position,
): Promise<boolean> {
  if (!timeline || typeof from.timeline !== "number" || from.timeline === timeline) return false;
  if (from.timeline > timeline) return true;
  const { content } = await withConnection(settings, { ...context, replication: true }, (replication) =>
    replication.one<{ content: string }>(`TIMELINE_HISTORY ${timeline}`),
  );
  // A line for each earlier timeline: its number, and where it was left.
  const left = new RegExp(`^${from.timeline}\\t(\\S+)`, "m").exec(content)?.[1];
  return left === undefined || parseLsn(left) < lsnOf(from);
}
