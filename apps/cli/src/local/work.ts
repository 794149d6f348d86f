import { existsSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { RowtideError } from "@rowtide/core";
import { parse, StateFile, syncOptions, type Work } from "@rowtide/library/runs";
import type { Invocation } from "../terminal/invoke.ts";
import { withWayOn } from "../terminal/reports.ts";
import type { Pipeline } from "./pipelines.ts";

const WAYS_ON: Readonly<Record<string, string>> = {
  STREAM_NEEDS_CLEARING: "Here, run it as before (with --follow, if it had that), or choose another destination.",
};

export interface Manner {
  /** Copies whole tables, and so needs no log, no slot and no state. */
  readonly isOneOff: boolean;
  readonly verbose?: boolean;
  readonly options?: Partial<Work["options"]>;
  readonly comparison?: Work["comparison"];
}

/** A pipeline as the library's work. */
export function workOf(pipeline: Pipeline, { terminal, signal }: Invocation, manner: Manner): Work {
  const { name, source, destination, stateFile, path, owner, connectors, ordinal = 1 } = pipeline;
  const { isOneOff, verbose, comparison } = manner;
  const warn = (message: string): void => terminal.note(`${name}: ${message}`);
  const log = { warn, info: verbose ? warn : () => {} };
  const onProgress: Work["options"]["onProgress"] = (progress) => terminal.progress(name, progress);
  const options = { ...pipeline.options, stateFile, signal, log, onProgress, ...manner.options };
  return {
    ...{ source, destination, connectors, comparison, failsFast: true },
    options: parse(syncOptions, options, name),
    syncMode: isOneOff ? "full_refresh_overwrite" : undefined,
    async hold(usedFor) {
      const isNew = !existsSync(stateFile);
      const trace = isOneOff ? path : stateFile;
      if (comparison && trace && !existsSync(trace)) {
        throw new RowtideError("NEVER_RUN", `There is nothing to compare yet: ${trace} does not exist.`, {
          hint: "Start with `rowtide run`, or give the arguments that it had.",
        });
      }
      if (isNew && isOneOff) return Object.assign(StateFile.inMemory(usedFor), { owner });
      const file = await StateFile.hold(stateFile, usedFor);
      // A state file holds the key of hashing mappers, and a copy of it would share the slot.
      if (isNew) writeFileSync(join(dirname(stateFile), ".gitignore"), "*\n");
      return Object.assign(file, { owner, ordinal });
    },
  };
}

export function explain(error: unknown, pipeline: Pipeline): unknown {
  return pipeline.locate(error instanceof RowtideError ? withWayOn(error, WAYS_ON) : error);
}
