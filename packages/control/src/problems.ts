import { RowtideError } from "@rowtide/core";
import type { z } from "zod";

export interface FieldError {
  readonly path: string[];
  readonly message: string;
}

/** A request that Rowtide turns down, with the HTTP status that says so. */
export class Refusal extends RowtideError {
  readonly status: number;
  readonly errors?: FieldError[];
  /** Where a view's SQL is at fault. */
  place?: { readonly position: number; readonly line: number; readonly column: number };

  constructor(status: number, code: string, message: string, hint: string, errors?: FieldError[]) {
    super(code, message, { hint });
    this.status = status;
    this.errors = errors;
  }
}

export function notFound(what: string, id: string | number): Refusal {
  return new Refusal(404, "NOT_FOUND", `There is no ${what} ${id}.`, `Check the id against the list of ${what}s.`);
}

export function keptForViews({ name }: { readonly name: string }): Refusal {
  const hint = "Change or delete the views instead. Of a feed, only `monitoring` can be set.";
  return new Refusal(409, "KEPT_FOR_VIEWS", `${name} is a feed, which Rowtide keeps for its source's views.`, hint);
}

const ERRORS_SHOWN = 20;

export function invalid(errors: readonly FieldError[], hint = "Correct the request and send it again."): Refusal {
  const shown = errors.slice(0, ERRORS_SHOWN);
  const detail = shown.map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message));
  return new Refusal(400, "INVALID_REQUEST", detail.join("; "), hint, shown);
}

export function invalidField(path: string, message: string, hint?: string): Refusal {
  return invalid([{ path: path.split("."), message }], hint);
}

/** Says which field of the request the engine has turned down. */
export function atField(path: string, error: unknown): unknown {
  if (!(error instanceof RowtideError)) return error;
  const { code, message, hint } = error;
  return new Refusal(400, code, message, hint, [{ path: path.split("."), message }]);
}

export function unknownField(known: readonly string[]): string {
  return `Unknown field; the fields here are ${known.join(", ")}`;
}

/** Parses a part of a request. `at` is where that part stands in it, and `others` are faults found by other means. */
export function parse<Value>(
  schema: z.ZodType<Value>,
  input: unknown,
  at: readonly string[] = [],
  others: readonly FieldError[] = [],
): Value {
  const result = schema.safeParse(input, { error: describeIssue });
  if (result.success && others.length === 0) return result.data;
  const errors = (result.error?.issues ?? []).flatMap((issue) => {
    const path = [...at, ...issue.path.map(String)];
    const paths = issue.code === "unrecognized_keys" ? issue.keys.map((key) => [...path, key]) : [path];
    return paths.map((path) => ({ path, message: issue.message }));
  });
  throw invalid([...errors, ...others]);
}

function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "invalid_type" && issue.input === undefined) return "Required";
  if (issue.code !== "unrecognized_keys") return undefined;
  const fields = Object.entries<z.ZodType>((issue.inst as z.ZodObject).shape);
  return unknownField(fields.filter(([, field]) => !field.meta()?.readOnly).map(([name]) => name));
}
