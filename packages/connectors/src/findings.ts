import { displayName, type Finding, type TableName } from "@rowtide/core";

const NAMES_SHOWN = 10;

export type Remedy = Pick<Finding, "hint" | "sql" | "setting">;

export function failed(code: string, message: string, remedy: Remedy): Finding {
  return { status: "failed", code, message, ...remedy };
}

export function warning(code: string, message: string, remedy: Remedy): Finding {
  return { status: "warning", code, message, ...remedy };
}

/** The first few names, and how many more there are. */
export function namesInWords(tables: readonly TableName[]): string {
  const more = tables.length - NAMES_SHOWN;
  return tables.slice(0, NAMES_SHOWN).map(displayName).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
