import { randomUUID } from "node:crypto";
import { type ConnectorRun, descriptorOf, type Program } from "@rowtide/airbyte";
import type { RunContext, Target } from "@rowtide/core";
import { configured } from "./catalog.ts";
import type { Extent, Spool } from "./spool.ts";

/** What one `write` does to one stream. */
export interface Load {
  readonly target: Target;
  readonly extents: readonly Extent[];
  readonly generation: number;
  readonly replaces: boolean;
}

function statusLines(loads: readonly Load[], status: string): string {
  const messages = loads.map(({ target }) => {
    const stream_status = { stream_descriptor: descriptorOf(target), status };
    return { type: "TRACE", trace: { type: "STREAM_STATUS", emitted_at: Date.now(), stream_status } };
  });
  return messages.map((message) => `${JSON.stringify(message)}\n`).join("");
}

/** One global state covers all streams, also for a connector that echoes only its last, or only the legacy `data`. */
function stateLine(loads: readonly Load[], token: string): string {
  const data = { rowtide: token };
  const stream_states = loads.map(({ target }) => ({ stream_descriptor: descriptorOf(target), stream_state: data }));
  const recordCount = loads.flatMap(({ extents }) => extents).reduce((sum, { records }) => sum + records, 0);
  const state = {
    type: "GLOBAL",
    global: { shared_state: data, stream_states },
    data,
    sourceStats: { recordCount },
    id: 1,
  };
  return `${JSON.stringify({ type: "STATE", state })}\n`;
}

/** It gives up if the connector takes no more, which then cannot echo the state. */
async function feed(run: ConnectorRun, loads: readonly Load[], spool: Spool, token: string): Promise<void> {
  await run.send(statusLines(loads, "STARTED"));
  for await (const piece of spool.read(loads.flatMap(({ extents }) => extents))) if (!(await run.send(piece))) return;
  await run.send(stateLine(loads, token) + statusLines(loads, "COMPLETE"));
  // Only here, since older connectors take the end of their input as the word to replace a table.
  run.endInput();
}

/**
 * Runs one `write`, and returns once the connector has echoed the state and succeeded. The echo alone is not enough:
 * warehouses move the rows into their final tables after it.
 */
export async function write(
  program: Program,
  loads: readonly Load[],
  spool: Spool,
  syncId: number,
  context: RunContext,
): Promise<void> {
  const streams = loads.map(({ target, generation, replaces }) => configured(target, generation, replaces, syncId));
  const run = await program.start("write", { catalog: JSON.stringify({ streams }) }, context);
  const token = randomUUID();
  const hasEchoed = async (): Promise<boolean> => {
    let isEchoed = false;
    for await (const { type, state } of run.messages())
      isEchoed ||= type === "STATE" && JSON.stringify(state ?? "").includes(token);
    return isEchoed;
  };
  const [feeding, hearing] = [feed(run, loads, spool, token), hasEchoed()];
  try {
    const [, isEchoed] = await Promise.all([feeding, hearing]);
    if (isEchoed) return;
    const hint = "The checkpoint has not moved, so the rows will be sent again. A destination must echo each state.";
    throw run.testimony.failure(
      "STATE_NOT_ECHOED",
      "ended without confirming that it has stored the rows",
      hint,
      false,
    );
  } finally {
    await run.close();
    await Promise.allSettled([feeding, hearing]);
  }
}
