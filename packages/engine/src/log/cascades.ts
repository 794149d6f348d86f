import { type Cascade, type Commit, formatInstant, type MirrorCascade, type TableName } from "@rowtide/core";
import { hidesValues } from "../mappers/rules.ts";
import type { Stream } from "../stream/stream.ts";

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

  /** Null unless every table on the path is up to date and has all its rows, with the values that link it. */
  private pathInMirrors({ path }: Cascade): MirrorCascade["path"] | null {
    const streams = path.map(({ table }) => {
      const stream = this.streamOf(table);
      const isWhole = stream?.keyed && stream.state.live && !stream.state.stale && !stream.needsWholeRows;
      return isWhole ? stream : undefined;
    });
    const steps: MirrorCascade["path"][number][] = [];
    for (const [index, reference] of path.entries()) {
      const stream = streams[index];
      const columns = stream && namesIn(stream, reference.columns);
      const parent = streams[index + 1];
      const parentColumns = parent ? namesIn(parent, reference.parentColumns) : [];
      if (!columns || !parentColumns) return null;
      steps.push({ table: stream.state.target, columns, parentColumns });
    }
    return steps;
  }
}

function namesIn({ state, shape }: Stream, sources: readonly string[]): string[] | null {
  if (sources.some((source) => hidesValues(shape.treatmentOf(source)))) return null;
  const names = sources.map((source) => state.target.columns.find((column) => column.source === source)?.name);
  return names.every((name) => name !== undefined) ? names : null;
}
