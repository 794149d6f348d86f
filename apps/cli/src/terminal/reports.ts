import { RowtideError } from "@rowtide/core";
import { EXIT, exitCodeOf, worstOf } from "./exit-codes.ts";
import { describeFault, type Fault, faultOf, type Outcome } from "./invoke.ts";
import type { Terminal } from "./terminal.ts";

/** What became of one connection. All but `exitCode` is printed by --json. */
export interface Report {
  readonly name: string;
  readonly exitCode?: number;
  readonly error?: Fault;
  readonly [field: string]: unknown;
}

/** One connection's failure is reported, and does not end the command. */
export function failure(name: string, thrown: unknown, terminal: Terminal): Report {
  const error = faultOf(thrown);
  terminal.note(`${name}: ${describeFault(error)}`);
  return { name, status: "failed", error, exitCode: exitCodeOf(thrown) };
}

export function outcomeOf(reports: readonly Report[], more: object = {}): Outcome {
  const connections = reports.map(({ exitCode: _exitCode, ...report }) => report);
  const errors = reports.flatMap(({ error }) => error ?? []);
  const error = errors.find(({ code }) => code !== "INTERRUPTED") ?? errors[0];
  return {
    result: { connections, ...more, error },
    exitCode: worstOf(reports.map(({ exitCode = EXIT.done }) => exitCode)),
  };
}

/** The engine's hints speak of a server's buttons. */
export function withWayOn(error: RowtideError, others: Readonly<Record<string, string>> = {}): RowtideError {
  const { code, message, hint } = error;
  const wayOn = code === "LOG_LOST" || code === "SOURCE_CHANGED" ? "Here, add --refresh to the command." : others[code];
  return wayOn ? new RowtideError(code, message, { hint: `${hint} ${wayOn}` }) : error;
}
