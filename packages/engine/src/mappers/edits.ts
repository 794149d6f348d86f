import { isDeepStrictEqual } from "node:util";
import { Transition } from "../schema/lineage.ts";
import type { Stream } from "../stream/stream.ts";
import { treatedAnew } from "./shape.ts";

/** Squares a stream's rows with its mappers, which may have been edited. `ahead` leads to its table's present layout. */
export function reviewMappers(stream: Stream, ahead: Transition): void {
  const { shaped, bearers: stored } = stream.state;
  const hidden = stream.current ? (shaped?.hidden.map(([column]) => column) ?? []) : [];
  const bearers = stream.planner.tracker.review(ahead, hidden, stored);
  if (!isDeepStrictEqual(bearers, stored)) stream.update({ bearers });
  const { record } = stream.shape;
  if (isDeepStrictEqual(record, shaped)) return;
  const { label, state, context } = stream;
  const exposed = record?.hidden.filter(([column]) => !shaped?.hidden.some(([earlier]) => earlier === column)) ?? [];
  for (const [column] of state.mode === null ? [] : exposed) {
    if (state.keepsHistory)
      context.job.log.warn(
        `${label}: values of ${column} that were delivered earlier stay until the stream is cleared.`,
      );
  }
  if (record?.filter !== shaped?.filter) outdate(stream, "its filter changed");
  noteShape(stream, new Transition(ahead.from, ahead.from));
}

/** Stores what the mappers do to a stream's rows from here on. Those of the earlier layout may not match it. */
export function noteShape(stream: Stream, transition?: Transition): void {
  const { record } = stream.shape;
  const pairs = transition?.from.columns.flatMap(({ name }) => {
    const successor = transition.successorOf(name);
    return successor === undefined ? [] : [[name, successor] as const];
  });
  const [changed] = treatedAnew(stream.state.shaped, record, pairs ?? []);
  if (changed !== undefined) outdate(stream, `the mappers of ${changed} changed`);
  stream.update({ shaped: record });
}

function outdate(stream: Stream, reason: string): void {
  if (stream.isIncremental) stream.doubt({ cause: "unlogged", reason });
}
