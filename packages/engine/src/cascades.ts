import {
  type Cascade,
  type Commit,
  formatInstant,
  type MirrorCascade,
  type TableName,
  type Target,
} from "@rowtide/core";
import type { Stream } from "./stream.ts";

/** Runs, during one read of the log, the actions of foreign keys on the mirrors that they changed at the source. */
export class Cascades {
  private readonly streamOf: (table: TableName) => Stream | undefined;

  constructor(streamOf: (table: TableName) => Stream | undefined) {
    this.streamOf = streamOf;
  }

  async apply(stream: Stream, cascade: Cascade, commit: Commit, cursor: number): Promise<void> {
    const { writer } = stream.context;
    const path = writer.cascade ? this.pathInMirrors(cascade) : null;
    if (!path) {
      stream.doubt({ cause: "unlogged", reason: "a foreign key may have changed its rows, which is not logged" });
      return;
    }
    const marks = cascade.action === "delete" && stream.publishMode === "mark-deleted";
    const time = formatInstant(commit.time);
    const stamps = [time, marks ? time : null, String(cursor), ...commit.log];
    await writer.cascade!(stream.state.target, {
      action: marks ? "mark-deleted" : cascade.action,
      path,
      keys: cascade.keys,
      stamps,
    });
  }

  /** Null unless every table on the path is a mirror that is up to date, and has the columns that link it. */
  private pathInMirrors({ path }: Cascade): MirrorCascade["path"] | null {
    const targets = path.map(({ table }) => {
      const stream = this.streamOf(table);
      return stream?.mirror && stream.state.live ? stream.state.target : undefined;
    });
    const steps: MirrorCascade["path"][number][] = [];
    for (const [index, reference] of path.entries()) {
      const table = targets[index];
      const columns = table && namesIn(table, reference.columns);
      const parent = targets[index + 1];
      const parentColumns = parent ? namesIn(parent, reference.parentColumns) : [];
      if (!columns || !parentColumns) return null;
      steps.push({ table, columns, parentColumns });
    }
    return steps;
  }
}

function namesIn({ columns }: Target, sources: readonly string[]): string[] | null {
  const names = sources.map((source) => columns.find((column) => column.source === source)?.name);
  return names.every((name) => name !== undefined) ? names : null;
}
