import {
  DELETED_AT,
  EXTRACTED_AT,
  type MirrorCascade,
  type Target,
  UPDATED_AT,
  VALID_FROM,
  VALID_TO,
} from "@rowtide/core";
import type { Assignment, Dialect } from "./dialect.ts";
import { columnNamed, insertRows, instant, isLive, namesWithOwn } from "./table-statements.ts";
import { withValidity } from "./versions.ts";

/** The target's rows `t` that the cascade reaches are those that meet the condition with one of `parents`, as `s`. */
function reached(dialect: Dialect, { path, keys }: MirrorCascade): { parents: string; condition: string } {
  const { tables } = dialect;
  const stored = (step: number, names: readonly string[]): string[] =>
    names.map((name) => `t.${tables.column(path[step]!.table, name)}`);
  const top = path.at(-1)!;
  const columns = top.columns.map((name) => columnNamed(top.table, name));
  const rows = keys.map((key) => `(${key.map((value, index) => dialect.literal(value, columns[index]!)).join(", ")})`);
  let parents = "(SELECT 1)";
  let refers = dialect.among(stored(path.length - 1, top.columns).join(", "), rows);
  for (let step = path.length - 1; step > 0; step--) {
    const [{ table }, child] = [path[step]!, path[step - 1]!];
    const values = stored(step, child.parentColumns).map((sql, index) => `${sql} AS parent_${index}`);
    parents = `(SELECT DISTINCT ${values.join(", ")} FROM ${tables.name(table)} t, ${parents} s
      WHERE ${refers} AND ${isLive(table, "t.")})`;
    refers = stored(step - 1, child.columns)
      .map((sql, index) => `${sql} = s.parent_${index}`)
      .join(" AND ");
  }
  return { parents, condition: `${refers} AND ${isLive(path[0]!.table, "t.")}` };
}

export function applyCascade(dialect: Dialect, target: Target, cascade: MirrorCascade, extractedAt: string): string[] {
  const { tables } = dialect;
  const { action, path, stamps } = cascade;
  const { parents, condition } = reached(dialect, cascade);
  const table = tables.name(target);
  const update = (values: Assignment[]): string =>
    dialect.updateMatching(table, "t", values, `${parents} s`, condition);
  if (action === "delete" && !target.versioned) return [dialect.deleteMatching(table, parents, condition)];

  const values = new Map<string, string>(action === "set-null" ? path[0]!.columns.map((name) => [name, "NULL"]) : []);
  const stamped = target.columns.filter(({ name, source }) => source === null && name !== target.shard?.column);
  for (const [index, column] of stamped.entries()) {
    values.set(column.name, stamps[index] === null ? "NULL" : dialect.literal(stamps[index]!, column));
  }
  values.set(EXTRACTED_AT, instant(dialect, extractedAt));
  if (!target.versioned) return [update([...values].map(([name, value]) => [tables.column(target, name), value]))];

  const time = values.get(UPDATED_AT)!;
  const boundary = `greatest(t.${VALID_FROM}, ${time})`;
  const end = update([
    [VALID_TO, boundary],
    [DELETED_AT, action === "set-null" ? "NULL" : time],
    [EXTRACTED_AT, values.get(EXTRACTED_AT)!],
  ]);
  if (action !== "set-null") return [end];
  // The new versions refer to no parent, so they are not among those that end.
  const { columns } = withValidity(target);
  values.set(VALID_FROM, boundary);
  const next = namesWithOwn(columns).map((name) => values.get(name) ?? `t.${tables.column(target, name)}`);
  const query = `SELECT ${next.join(", ")} FROM ${table} t, ${parents} s WHERE ${condition}`;
  return [insertRows(dialect, target, columns, query), end];
}
