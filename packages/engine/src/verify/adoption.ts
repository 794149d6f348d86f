import {
  displayName,
  isSameJson,
  RowtideError,
  reach,
  type Snapshot,
  type Table,
  type Target,
  tableId,
} from "@rowtide/core";
import type { Commits } from "../commits.ts";
import { Publication } from "../copy/publication.ts";
import type { Stream } from "../stream/stream.ts";
import { Comparison, type Findings } from "./comparison.ts";
import { Subject } from "./subject.ts";

/**
 * Makes a table that was there the stream's mirror, in place of a first copy. One commit takes the table over, and a
 * second mends its rows, so a later attempt can do the second from another snapshot.
 */
export async function adopt(stream: Stream, snapshot: Snapshot, table: Table, commits: Commits): Promise<Findings> {
  const { job, writer, checkpoint } = stream.context;
  await commits.commit();
  const { target: planned, reshaping } = stream.plan();
  if (!stream.state.published) {
    await refuseSourceTable(stream, planned);
    stream.update({ target: await writer.mirrors!.adopt(planned, stream.softDelete), published: true });
    job.log.info(`${stream.label}: takes over ${displayName(planned)}.`);
  } else if (!isSameJson(planned, stream.state.target)) {
    await writer.alter(planned, reshaping);
    stream.update({ target: planned });
  }
  await commits.commit();
  reach("before-publish");
  const { target } = stream.state;
  const findings = await new Comparison(new Subject(stream, snapshot, table, target), checkpoint.cursor).run(true);
  new Publication(stream).goLive(target);
  return findings;
}

/** A destination may be the source's own database, or its primary, where mending a synced table would rewrite the original. */
async function refuseSourceTable({ context: { job, writer } }: Stream, target: Target): Promise<void> {
  const isNamesake = job.connection.streams.some((one) => tableId(one).toLowerCase() === tableId(target).toLowerCase());
  const here = isNamesake && (await writer.mirrors!.identify?.());
  if (!here) return;
  const sources = [(await job.source.identify?.()) ?? [], (await job.source.identifyPrimaries?.()) ?? []].flat();
  if (!sources.some((identity) => here.startsWith(identity))) return;
  const message = `${displayName(target)} cannot be adopted: it is the source's own table, or its primary's.`;
  throw new RowtideError("ADOPT_NOT_POSSIBLE", message, {
    hint: "Point the destination at another database or schema, or give the connection a prefix.",
  });
}
