import type { Position, RunContext } from "@rowtide/core";
import { type ServerSettings, withConnection } from "@rowtide/postgres";
import { type LogIdentity, lsnOf, parseLsn } from "./position.ts";

/**
 * Whether the server's log branched off before the position, as that of a standby that was promoted while it was
 * behind. Its later positions then repeat those that were read already, with other changes at them.
 */
export async function hasForkedBefore(
  from: Position,
  { timeline }: LogIdentity,
  server: ServerSettings,
  context: RunContext,
): Promise<boolean> {
  if (!timeline || typeof from.timeline !== "number" || from.timeline === timeline) return false;
  if (from.timeline > timeline) return true;
  const { content } = await withConnection(server, { ...context, replication: true }, (replication) =>
    replication.one<{ content: string }>(`TIMELINE_HISTORY ${timeline}`),
  );
  // A line for each earlier timeline: its number, and where it was left.
  const left = new RegExp(`^${from.timeline}\\t(\\S+)`, "m").exec(content)?.[1];
  return left === undefined || parseLsn(left) < lsnOf(from);
}
