import type { Position, SourceSession, Table } from "@rowtide/core";
import type { Charsets } from "../charsets.ts";
import { isUnreadableBinlog } from "../errors.ts";
import { withFingerprint } from "../layout.ts";
import { binlogPosition, type Positions } from "../position.ts";
import type { Server } from "../server.ts";
import { LayoutHistory } from "./history.ts";
import { homeName, loggedName, loggedUnder } from "./whereabouts.ts";

/** Makes the parts of a session that look ahead in the binlog, which is read once for all tables. */
export function renameFinders(
  server: Server,
  charsets: Charsets,
  positions: Positions,
): Pick<SourceSession, "findRenamed" | "lineageAhead"> {
  let known: { readonly from: Position; readonly history: LayoutHistory | null } | undefined;

  /** Whatever is wrong with the binlog, `follow` and the read report it. */
  async function lookAhead<Found>(
    from: Position | null,
    find: (history: LayoutHistory) => Promise<Found>,
  ): Promise<Found | undefined> {
    if (!from || server.variables.log_bin !== "ON") return undefined;
    if (known?.from !== from) {
      const start = binlogPosition(from);
      const intact = (await positions.continuity(start)).state === "intact";
      known = { from, history: intact ? new LayoutHistory(server, charsets, start, []) : null };
    }
    if (!known.history) return undefined;
    return find(known.history).catch((error: unknown) =>
      isUnreadableBinlog(error) ? undefined : Promise.reject(error),
    );
  }

  return {
    async findRenamed(stored: Table, from: Position | null): Promise<Table | null> {
      const latest = await lookAhead(from, (history) => history.latestName(stored));
      // A table that was moved to another database has left the source.
      if (!latest || server.fold(latest.namespace) !== server.fold(stored.namespace)) return null;
      if (server.sameTable(latest, stored)) return null;
      const { namespace, name } = homeName(stored);
      const renamed = withFingerprint({ ...stored, name: latest.name }, { formerName: { namespace, name } });
      return loggedUnder(server, renamed, loggedName(stored));
    },
    lineageAhead: (stored, from) => lookAhead(from, (history) => history.latestLineage(stored)),
  };
}
