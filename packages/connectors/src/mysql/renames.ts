import type { Position, Table } from "@rowtide/core";
import type { Charsets } from "./charsets.ts";
import { isUnreadableBinlog } from "./errors.ts";
import { LayoutHistory } from "./history.ts";
import { withFingerprint } from "./layout.ts";
import { binlogPosition, type Positions } from "./position.ts";
import type { Server } from "./server.ts";
import { homeName, loggedName, loggedUnder } from "./whereabouts.ts";

/** Makes a session's `findRenamed`, which reads the binlog once for all the tables that are missing. */
export function renameFinder(
  server: Server,
  charsets: Charsets,
  positions: Positions,
): (stored: Table, from: Position | null) => Promise<Table | null> {
  let known: { readonly from: Position; readonly history: LayoutHistory | null } | undefined;
  return async (stored, from) => {
    // Whatever is wrong with the binlog, `follow` and the read report it.
    if (!from || server.variables.log_bin !== "ON") return null;
    if (known?.from !== from) {
      const start = binlogPosition(from);
      const intact = (await positions.continuity(start)).state === "intact";
      known = { from, history: intact ? new LayoutHistory(server, charsets, start, []) : null };
    }
    const latest = await known.history
      ?.latestName(stored)
      .catch((error: unknown) => (isUnreadableBinlog(error) ? null : Promise.reject(error)));
    // A table that was moved to another database has left the source.
    if (!latest || server.fold(latest.namespace) !== server.fold(stored.namespace)) return null;
    if (server.sameTable(latest, stored)) return null;
    const { namespace, name } = homeName(stored);
    const renamed = withFingerprint({ ...stored, name: latest.name }, { formerName: { namespace, name } });
    return loggedUnder(server, renamed, loggedName(stored));
  };
}
